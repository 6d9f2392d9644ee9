"""The scenarios, games and derivations that ship with the package."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from gametools.base.errors import InputError, suggest
from gametools.base.report import Report, Table
from gametools.base.result import Result
from gametools.base.writing import require_writable, write_atomically

_FOLDER = Path(__file__).parent / "bundled"
_GAMES = Path(__file__).parents[1] / "paper" / "games"


@dataclass(frozen=True, kw_only=True)
class Example:
    name: str
    summary: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Examples(Result):
    """``examples`` are the scenarios, ``games`` are one-round games, and ``derivations`` are for `steps`."""

    examples: tuple[Example, ...]
    games: tuple[Example, ...] = ()
    derivations: tuple[Example, ...] = ()
    copied: tuple[str, ...] = ()

    def report(self) -> Report:
        if self.copied:
            return Report(f"Wrote {', '.join(self.copied)}.")
        kinds = {
            "": self.examples,
            "One-round games: `gametools check NAME`, or for the last two `gametools derive NAME`": self.games,
            "Derivations: `gametools steps NAME`": self.derivations,
        }
        rows = {title: tuple((each.name, each.summary) for each in kind) for title, kind in kinds.items()}
        return Report(
            "Check one with `gametools check NAME`, or copy it with `gametools examples NAME`.",
            tuple(Table(("name", "what it shows"), own, title) for title, own in rows.items()),
        )


def _bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


def bundled_games() -> dict[str, Path]:
    """The one-round games by name, and last the paper's, which have only symbols."""
    games = {name: path for name, path in _bundled().items() if "players" in tomllib.loads(path.read_text("utf-8"))}
    return games | {f"{path.stem}-game": path for path in sorted(_GAMES.glob("*.toml"))}


def derivations() -> dict[str, Path]:
    """The bundled LaTeX files, by name."""
    return {path.stem: path for path in sorted(_FOLDER.glob("*.tex"))}


def find_scenario(source: str | os.PathLike[str]) -> Path:
    """The file at this path or, failing that, the bundled scenario of this name."""
    name, bundled = os.fspath(source), _bundled()
    if name.lower() in bundled and not os.path.isfile(name):
        return bundled[name.lower()]
    if not os.path.exists(name):
        mend = "Check the path." if Path(name).suffix or os.sep in name else suggest(name, bundled)
        raise InputError(f"There is no scenario file or bundled scenario {name!r}. {mend}")
    return Path(name)


def examples(*names: str, out: str | os.PathLike[str] | None = None) -> Examples:
    """List the bundled scenarios, games and derivations, or copy some with their data.

    Parameters
    ----------
    names
        Those to copy. With none, and no ``out``, they are all listed.
    out
        The folder to copy to; by default the current one. A file that differs is never overwritten.
    """
    games_by_name = bundled_games()
    kinds = [{x: path for x, path in _bundled().items() if x not in games_by_name}, games_by_name, derivations()]
    bundled = {name: path for kind in kinds for name, path in kind.items()}
    for name in names:
        if name not in bundled:
            raise InputError(f"There is no bundled example {name!r}. {suggest(name, bundled)}")
    texts = {name: bundled[name].read_text("utf-8") for name in names or bundled}
    chosen = [Example(name=name, summary=text.partition("\n")[0].lstrip("#% ")) for name, text in texts.items()]
    scenarios, games, proofs = (tuple(each for each in chosen if each.name in kind) for kind in kinds)
    copies: dict[Path, bytes] = {}
    if names or out is not None:
        sources = {name + bundled[name].suffix: bundled[name] for name in texts}
        tables = (_FOLDER / tomllib.loads(texts[each.name])["clients"].get("data", "") for each in scenarios)
        sources |= {table.name: table for table in tables if table.is_file()}
        copies = {Path(out or "") / name: source.read_bytes() for name, source in sources.items()}
    missing = [target for target, content in copies.items() if not target.is_file() or target.read_bytes() != content]
    for target in missing:
        if os.path.exists(target):
            raise InputError(f"{target} already exists and differs. Move it, or choose another folder with --out.")
        require_writable(target)
    for target in missing:
        write_atomically(target, copies[target])
    return Examples(examples=scenarios, games=games, derivations=proofs, copied=tuple(map(str, copies)))
