"""One client's best gain found, beside its proved bound, for logistic regression on the tumour records."""

import gametools as gt

best = gt.best_response(gt.load("cancer").replace({"payment.constant": 0.009}), 3)
print(f"found {best.gain:.2g}, proved at most {best.upper_bound:.2g}")
