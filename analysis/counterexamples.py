"""Theorem 6 promises gains that vanish with its ε. In X1 the gain stays, and in X2 it grows."""

import gametools as gt

for name, lie, curve in ("x1", -1, gt.paper.x1), ("x2", [2, 1], gt.paper.x2):
    for epsilon in 1, 0.1, 0.01, 0.001:
        gain = gt.evaluate(gt.load(name).replace({"payment.epsilon": epsilon}), 0, lie).gain
        print(f"{name}  epsilon {epsilon:<6} gain {gain:<8.4g} allowed {curve(epsilon).claimed:.4g}")
