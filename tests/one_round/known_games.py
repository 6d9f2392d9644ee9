"""Games of well-known kinds, whose answers were each found by two routes. Those not in games/ are bundled."""

import json
from pathlib import Path

import gametools as gt

FOLDER = Path(__file__).with_name("games")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def source(name):
    return str(FOLDER / name) if (FOLDER / name).exists() else name.removesuffix(".toml")


def known(name, **overrides):
    return gt.load(source(name), overrides=overrides)
