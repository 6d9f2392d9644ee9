"""The scenarios that ship with the package."""

import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from gametools.base.disk import write_atomically
from gametools.base.errors import InputError, suggest
from gametools.base.report import Report, Table
from gametools.base.result import Result

_FOLDER = Path(__file__).parent / "bundled"


@dataclass(frozen=True, kw_only=True)
class Example:
    name: str
    summary: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Examples(Result):
    examples: tuple[Example, ...]
    copied: tuple[str, ...] = ()

    def report(self) -> Report:
        if self.copied:
            return Report(f"Wrote {', '.join(self.copied)}.")
        rows = tuple((example.name, example.summary) for example in self.examples)
        return Report(
            "Check one with `gametools check NAME`, or copy it with `gametools examples NAME`.",
            (Table(("name", "what it shows"), rows),),
        )


def _bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_FOLDER.glob("*.toml"))}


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
    """List the bundled scenarios, or copy some with their data.

    Parameters
    ----------
    names
        The scenarios to copy. With none, and no ``out``, they are all listed.
    out
        The folder to copy to; by default the current one. A file that differs is never overwritten.
    """
    bundled = _bundled()
    for name in names:
        if name not in bundled:
            raise InputError(f"There is no bundled scenario {name!r}. {suggest(name, bundled)}")
    texts = {name: bundled[name].read_text("utf-8") for name in names or bundled}
    chosen = tuple(Example(name=name, summary=text.partition("\n")[0].lstrip("# ")) for name, text in texts.items())
    if not names and out is None:
        return Examples(examples=chosen)
    sources = [bundled[name] for name in texts]
    tables = (_FOLDER / tomllib.loads(text)["clients"].get("data", "") for text in texts.values())
    sources += [table for table in tables if table.is_file()]
    copies = {Path(out or "") / source.name: source.read_bytes() for source in sources}
    for target, content in copies.items():
        if os.path.exists(target) and not (target.is_file() and target.read_bytes() == content):
            raise InputError(f"{target} already exists and differs. Move it, or choose another folder with --out.")
    for target, content in copies.items():
        write_atomically(target, content)
    return Examples(examples=chosen, copied=tuple(map(str, copies)))
