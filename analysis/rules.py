"""The largest gain of any client in game A, under three payment rules and two kinds of lie."""

import gametools as gt

for rule in "squared-norm", "score", "audited-groves":
    for messages in "biased", "any":
        result = gt.check(gt.load("game-a").replace({"payment.rule": rule, "deviation.messages": messages}))
        print(f"{rule:14}  {messages:6}  gain {max(each.gain for each in result.clients):.4f}  {result.verdict}")
