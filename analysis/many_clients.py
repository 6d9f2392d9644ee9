"""Example 1: at fixed heterogeneity, a client's payments and the error both fall like 1/N."""

import numpy as np

import gametools as gt

protocol = gt.Protocol(rounds=10, step_size="theorem9")
payment = gt.Payment(constant="theorem6", epsilon=0.1, lipschitz=2)

print("    N  N * largest payment  N * error")
for count in 4, 16, 64, 256:
    optima = np.tile([1, -1, 0, 0], count // 4)
    run = gt.evaluate(gt.Scenario(gt.Clients(optima=optima, noise_std=1), protocol, payment))
    error = np.mean(run.losses) - optima.var() / 2
    print(f"{count:5}  {count * max(run.payments):19.3f}  {count * error:9.4f}")
