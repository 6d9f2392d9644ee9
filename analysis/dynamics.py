"""Best responses run away from the truth without payments, and Rule (1) brings them back."""

import matplotlib.pyplot as plt

import gametools as gt

free = gt.Scenario(gt.Clients(model="mean", optima=[2, 1, -1], noise_std=1), deviation=gt.Deviation(scalings="a>=1"))
before = gt.equilibrium(free)
after = gt.equilibrium(free.replace({"payment.constant": 0.25}), start=before.scalings)

figure, axes = plt.subplots(1, 2, sharey=True, figsize=(8, 3.5), layout="constrained")
for result, ax in zip((before, after), axes, strict=True):
    print(result, end="\n\n")
    gt.plots.plot(result, ax)
figure.savefig("dynamics.png")
