"""Steps in the notation of papers, each term with its value in plain NumPy."""

from itertools import product
from types import SimpleNamespace

import numpy as np
from numpy.linalg import norm

VECTORS = {"x": lambda v: v.x, "y": lambda v: v.y, "x + y": lambda v: v.x + v.y, "x - y": lambda v: v.x - v.y}
VECTORS |= {"-2 x": lambda v: -2 * v.x, "c y": lambda v: v.c * v.y, "x + c y": lambda v: v.x + v.c * v.y}
SEQUENCES = {"a_#": lambda v: v.a, "b_#": lambda v: v.b, "(a_# + b_#)": lambda v: v.a + v.b}
SEQUENCES |= {"(-a_#)": lambda v: -v.a, "|a_#|": lambda v: abs(v.a), "c a_#": lambda v: v.c * v.a}


def _each(forms, operands):
    return {
        form.replace("@", text).replace("#", "j"): lambda v, outer=outer, inner=inner: outer(inner(v), v)
        for (form, outer), (text, inner) in product(forms.items(), operands.items())
    }


def _sign(u, v):
    return np.where(u == 0, v.sign_of_zero, np.sign(u))


LENGTHS = {
    r"\|@\|_1": lambda u, v: norm(u, 1),
    r"\|@\|_2": lambda u, v: norm(u),
    r"\|@\|_\infty": lambda u, v: norm(u, np.inf),
    r"\sqrt{d} \|@\|_2": lambda u, v: len(u) ** 0.5 * norm(u),
    r"\sqrt{d} \|@\|_\infty": lambda u, v: len(u) ** 0.5 * norm(u, np.inf),
    r"\langle x, \operatorname{sign}(@) \rangle": lambda u, v: v.x @ _sign(u, v),
}
NAMED_NORMS = {
    r"\|@\|_p": lambda u, v: norm(u, v.p),
    r"\|@\|_q": lambda u, v: norm(u, v.q),
    r"|c| \|@\|_p": lambda u, v: abs(v.c) * norm(u, v.p),
    r"\|A (@)\|_2": lambda u, v: norm(v.A @ u),
    r"\|A^\top (@)\|_2": lambda u, v: norm(v.A.T @ u),
    r"\|A\|_2 \|@\|_2": lambda u, v: norm(v.A, 2) * norm(u),
    r"\|A\|_1 \|@\|_2": lambda u, v: norm(v.A, 1) * norm(u),
}
EXTREMES = {
    r"(\max_{j \in [N]} @)": lambda u, v: max(u),
    r"(\min_{j \in [N]} @)": lambda u, v: min(u),
    r"(\max_{j \ne i} @)": lambda u, v: max(np.delete(u, v.i)),
    r"(\min_{j \ne i} @)": lambda u, v: min(np.delete(u, v.i)),
    r"(\frac1N \sum_{j=1}^N @)": lambda u, v: u.mean(),
}
SUMS = {
    r"(\sum_{j \in S} @)": lambda u, v: u[v.S].sum(),
    r"(\sum_{j \in S} (@)^2)": lambda u, v: (u[v.S] ** 2).sum(),
    r"(\sum_{j \in S} @)^2": lambda u, v: u[v.S].sum() ** 2,
    r"(\sum_{j \in S} 1) (\sum_{j \in S} (@)^2)": lambda u, v: v.S.sum() * (u[v.S] ** 2).sum(),
    r"(\sum_{j=1}^N (@)^2)": lambda u, v: u @ u,
    r"N (\sum_{j=1}^N (@)^2)": lambda u, v: len(u) * u @ u,
    r"(\sum_{t=1}^N \sum_{j=1}^t (@)^2)": lambda u, v: np.cumsum(u**2).sum(),
    r"(\sum_{t=1}^N \sum_{j=t}^N (@)^2)": lambda u, v: np.cumsum(u[::-1] ** 2).sum(),
    r"(\sum_{t=1}^N \sum_{j=1}^{t-1} 1)": lambda u, v: len(u) * (len(u) - 1) / 2,
}
BASES = {"p": lambda v: v.p, "q": lambda v: v.q, "(p q)": lambda v: v.p * v.q}
POWERS = {
    "@^{c}": lambda u, v: u**v.c,
    "@^{q}": lambda u, v: u**v.q,
    "@^{c} @^{1 - c}": lambda u, v: u,
    "@^{c} p^{c}": lambda u, v: (u * v.p) ** v.c,
    "(@^{c})^{q}": lambda u, v: u ** (v.c * v.q),
    r"\exp(c \log(@))": lambda u, v: u**v.c,
    r"q \log(@)": lambda u, v: v.q * np.log(u),
    r"\lfloor @ \rfloor": lambda u, v: np.floor(u),
    r"\lceil @ \rceil": lambda u, v: np.ceil(u),
}
GIVENS = r"x, y \in \mathbb{R}^d; A \in \mathbb{R}^{d \times d}; c \in \mathbb{R}; p \ge 1; 0 < q < 1; N \ge 2"
FAMILIES = [
    _each(LENGTHS, VECTORS),
    _each(NAMED_NORMS, VECTORS),
    _each(EXTREMES, SEQUENCES) | {"a_i": lambda v: v.a[v.i]},
    _each(SUMS, SEQUENCES),
    _each(POWERS, BASES),
]


def instance(random):
    """Values that meet `GIVENS`, with many zeros and ties."""
    d, count = random.integers(1, 5), random.integers(2, 6)
    x, y, a, b, matrix = (random.integers(-3, 4, size).astype(float) for size in (d, d, count, count, (d, d)))
    members = random.random(count) < 0.5
    members[random.integers(count)] = True
    c, p, q = random.choice([-2, -0.5, 0, 0.5, 1, 3]), random.choice([1, 1.5, 2, 5]), random.choice([0.25, 0.5, 0.875])
    others = {"i": random.integers(count), "S": members, "A": matrix, "sign_of_zero": random.integers(-1, 2)}
    return SimpleNamespace(x=x, y=y, a=a, b=b, c=c, p=p, q=q, **others)


def close_steps(family, count, seed):
    """``count`` steps that nearly always hold and are sometimes tight, each with whether an instance violates it."""
    random = np.random.default_rng(seed)
    instances = [instance(random) for _ in range(150)]
    values = {text: np.array([value(each) for each in instances]) for text, value in family.items()}
    while count:
        left, *right = random.choice([*values], random.integers(2, 4), replace=False)
        sign = random.choice(["<", r"\le", r"\le", r"\le"])
        gap = sum(values[text] for text in right) - values[left]
        violated = gap < (1e-9 if sign == "<" else -1e-9)
        if violated.mean() < 0.15 and (abs(gap) < 1e-9).mean() > 0.1:
            count -= 1
            yield f"{left} {sign} {' + '.join(right)}", violated.any()
