"""A paper's words and symbols for a scenario's keys, and for the parameters of a user's function."""

import re

from gametools.plots.labels import literal

_WORDS_AND_SYMBOLS = {
    "players": ("number of players", "N"),
    "epsilon": ("tolerated gain", r"\varepsilon"),
    "clients.model": ("model", ""),
    "clients.optima": ("clients’ optima", r"\mu_i"),
    "clients.curvature": ("curvature", "H"),
    "clients.noise_std": ("noise level", r"\sigma"),
    "clients.data": ("data set", ""),
    "clients.count": ("number of clients", "N"),
    "clients.split": ("data split", ""),
    "clients.skew": ("label skew", ""),
    "clients.concentration": ("Dirichlet concentration", r"\alpha"),
    "clients.split_seed": ("seed of the split", ""),
    "clients.holdout": ("share held out", ""),
    "clients.l2": ("regularisation", r"\lambda"),
    "clients.ignore": ("columns left out", ""),
    "clients.missing": ("incomplete rows", ""),
    "protocol.rounds": ("number of rounds", "T"),
    "protocol.step_size": ("step size", r"\gamma"),
    "protocol.start": ("initial model", r"\theta_1"),
    "protocol.domain": ("domain", r"\Theta"),
    "protocol.domain.low": ("domain’s lower end", ""),
    "protocol.domain.high": ("domain’s upper end", ""),
    "protocol.domain.radius": ("domain’s radius", ""),
    "protocol.trim": ("share trimmed", ""),
    "protocol.weights": ("clients’ weights", "w_i"),
    "protocol.momentum": ("momentum", r"\beta"),
    "protocol.server_step": ("server’s step", r"\eta"),
    "protocol.proximal": ("proximal weight", r"\mu"),
    "protocol.byzantine": ("liars tolerated", "f"),
    "protocol.clip": ("clipping norm", ""),
    "protocol.participation": ("clients per round", ""),
    "protocol.message": ("form of message", ""),
    "payment.rule": ("payment rule", ""),
    "payment.constant": ("payment constant", "C"),
    "payment.epsilon": ("schedule’s target gain", ""),
    "payment.lipschitz": ("Lipschitz constant", "L"),
    "payment.formula": ("charge", "q"),
    "payment.balance": ("budget balance", ""),
    "payment.tau": ("score parameter", r"\tau"),
    "payment.floor": ("score floor", r"\varphi"),
    "payment.public_curvature": ("believed curvature", "H_j"),
    "prior.optima_std": ("prior spread of the optima", ""),
    "deviation.scalings": ("allowed scalings", "a"),
    "deviation.schedule": ("schedule of the lie", ""),
    "deviation.max_noise": ("largest added noise", ""),
    "deviation.messages": ("kind of lie", ""),
    "deviation.coalition": ("largest coalition", ""),
    "simulation.confidence": ("confidence level", ""),
    "simulation.max_scaling": ("largest scaling searched", ""),
    "simulation.noise": ("noise distribution", ""),
}
_GREEK = re.compile("alpha|beta|gamma|delta|zeta|eta|theta|kappa|lambda|mu|nu|xi|rho|sigma|tau|phi|chi|psi|omega")


def long_name(key: str) -> str:
    """For an axis, as in "step size γ"."""
    return " ".join(filter(None, _words_and_symbol(key)))


def short_name(key: str) -> str:
    """For a legend: the symbol, where there is one."""
    words, symbol = _words_and_symbol(key)
    return symbol or words


def _words_and_symbol(key: str) -> tuple[str, str]:
    name = key.rpartition(".")[2].strip("_")
    if key in _WORDS_AND_SYMBOLS:
        words, symbol = _WORDS_AND_SYMBOLS[key]
    elif _GREEK.fullmatch(name):
        words, symbol = "", f"\\{name}"
    elif re.fullmatch("[A-Za-z]", name):
        words, symbol = "", name
    else:
        words, symbol = literal(name.replace("_", " "), 36), ""
    return words, symbol and f"${symbol}$"
