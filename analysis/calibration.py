"""More payment can hurt: with little noise, the constants that work form a bounded interval."""

import gametools as gt

scenario = gt.load("game-a").replace({"clients.noise_std": 0.05})
print(gt.sweep(scenario, {"payment.constant": [0.001, 0.005, 0.01, 0.1, 1, 100]}))

result = gt.calibrate(scenario)
print(f"\nEvery gain is at most {result.epsilon} for C from {result.low} to {result.high}.")
gt.plots.save_plot(result, "calibration.pdf")
