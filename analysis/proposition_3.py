"""Proposition 3: how a client's error depends on its scaling, by the exact engine and by simulation."""

import gametools as gt

scenario = gt.load("proposition-3")
print(gt.best_response(scenario, 0).report().headline)

print("scaling  exact MSE  simulated MSE")
for scaling in 1, 2, 3, 4, 5:
    exact = gt.evaluate(scenario, 0, scaling)
    simulated = gt.evaluate(scenario, 0, scaling, engine="simulation")
    print(f"{scaling:7}  {exact.losses[0]:9.3f}  {simulated.losses[0]:13.3f}")
