"""A small constant lie biases training for ever, so the error passes Theorem 9's bound (X5)."""

import numpy as np

import gametools as gt

clients = gt.Clients(optima=[1, -1])
least_loss = 0.5  # of the clients' mean, at 0

print("    t   error  Theorem 9  repaired")
for t in 3, 10, 30, 100, 300:
    scenario = gt.Scenario(clients, gt.Protocol(rounds=t - 1, step_size="theorem9"))
    error = np.mean(gt.evaluate(scenario, 0, 1.5).losses) - least_loss
    bounds = gt.paper.x5(t)
    print(f"{t:5}  {error:6.4f}  {bounds.claimed:9.4f}  {bounds.repaired:8.4f}")
