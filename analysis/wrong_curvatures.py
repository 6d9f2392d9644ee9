"""What the score rule loses against any message when the server's curvatures are off."""

import numpy as np

import gametools as gt

GAMES, ERRORS = ("game-a", "diabetes"), (0, 0.1, 0.2)


def worst_gain(name, tau, floor, error):
    scenario = gt.load(name, overrides={"deviation.messages": "any", "payment.rule": "score"})
    true = scenario.game.rule.curvature
    believed = true * (1 + error * (-1.0) ** np.arange(len(true)))[:, None, None]
    keys = {"payment.tau": tau, "payment.floor": floor, "payment.public_curvature": believed if error else None}
    clients = gt.check(scenario.replace(keys)).clients
    if any(each.unbounded for each in clients):
        return "∞"
    is_settled = all(each.is_closed(scenario.epsilon) for each in clients)
    return f"{'' if is_settled else '≥ '}{max(each.gain for each in clients):.3g}"


def main():
    columns = [(name, error) for name in GAMES for error in ERRORS]
    print("| τ | φ |", " | ".join(f"`{name}`, {error:.0%}" for name, error in columns), "|")
    print("|---" * (2 + len(columns)) + "|")
    for tau in 1, 0:
        for floor in 0, 0.0002:
            gains = (worst_gain(name, tau, floor, error) for name, error in columns)
            print(f"| {tau} | {floor} |", " | ".join(gains), "|", flush=True)


if __name__ == "__main__":
    main()
