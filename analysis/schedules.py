"""The largest constant that Theorem 6, the contraction schedule and a calibration ask for, as T grows."""

import numpy as np

import gametools as gt

clients = gt.Clients(optima=np.linspace(-0.5, 0.5, 10), noise_std=0.1)

print("     T  Theorem 6  contraction  calibrated")
for rounds in 10, 30, 100, 300:
    setting = gt.paper.Setting(clients=10, rounds=rounds, epsilon=0.1)
    theorem6 = 10 ** gt.paper.log10_theorem6_constants(setting).max()
    contraction = gt.paper.contraction_constants(setting).max()

    protocol = gt.Protocol(rounds=rounds, step_size="theorem9", start=0.5)
    scenario = gt.Scenario(clients, protocol, deviation=gt.Deviation(scalings="a>=1"), epsilon=0)
    print(f"{rounds:6}  {theorem6:9.3g}  {contraction:11.3g}  {gt.calibrate(scenario).low:10.3g}")
