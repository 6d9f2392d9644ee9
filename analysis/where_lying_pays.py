"""Where lying pays: client 0's best gain as its mean leaves the others' and as the noise grows."""

import gametools as gt

grid = {
    "clients.noise_std": [0, 1, 2, 3, 4, 5, 6],
    "clients.optima": [[1 + gap, 1 - gap / 2, 1 - gap / 2] for gap in (0, 1, 2, 3)],
}
result = gt.sweep(gt.load("proposition-3"), grid, client=0)

print(result.to_frame().pivot(index="clients.noise_std", columns="clients.optima", values="gain").round(3))
gt.plots.save_plot(result, "where-lying-pays.pdf")
