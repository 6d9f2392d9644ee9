"""From a key that no table has to the one that was meant: misspelt, known by another name, or in the wrong table."""

from collections.abc import Collection, Mapping

from gametools.base.errors import misspelt, suggest

OTHER_NAMES = {
    "clients.data": "dataset .path .file",
    "clients.target": ".label",
    "clients.count": ".n num_clients n_clients",
    "clients.optima": ".mu .means",
    "clients.noise_std": ".sigma noise",
    "clients.batch_size": "batch",
    "clients.holdout": "test_size",
    "clients.split_seed": ".seed .data_seed",
    "clients.intercept": ".bias",
    "clients.standardize": ".normalize .scale",
    "clients.concentration": ".alpha",
    "clients.l2": "weight_decay",
    "protocol.rounds": ".t .iterations .steps num_rounds",
    "protocol.step_size": "lr learning_rate .gamma .schedule",
    "protocol.weights": ".weight .sizes num_examples",
    "protocol.participation": "fraction_fit clients_per_round",
    "protocol.local_steps": "local_epochs epochs",
    "protocol.momentum": ".beta",
    "payment.constant": ".c .scale .schedule",
    "prior.optima_std": ".sigma .optima",
    "deviation.scalings": ".scale",
    "deviation.max_noise": ".noise .noise_std",
    "deviation.messages": ".bias",
    "deviation.coalition": "coalitions collusion",
    "simulation.replicates": ".n .runs .samples .repeats replications",
}
"""What people call a key who know it from elsewhere. A name with a dot means something else in another table."""


def suggest_key(key: str, table: str, tables: Mapping[str, Collection[str]]) -> str:
    """The mend for ``key`` under ``table``. ``tables`` has each one's keys, and ``""`` is the top level."""
    if key == "epsilon":
        return "It is in no table: call it plain epsilon, and in a file write it above the first table."
    typed = key.casefold()
    renamed = [
        home
        for home, names in OTHER_NAMES.items()
        if typed in names.split() or (f".{typed}" in names.split() and table in ("", home.partition(".")[0]))
    ]
    moved = [f"{name}.{typed}" for name, keys in tables.items() if name and typed in keys]
    homes = [home for home in renamed if home.startswith(f"{table}.")] or moved + renamed
    if not homes or misspelt(key, tables[table]):
        return suggest(key, tables[table])
    return f"Did you mean {' or '.join(homes)}?"
