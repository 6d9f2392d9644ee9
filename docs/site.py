"""A MkDocs hook for what the site adds to the pages: typeset mathematics, and the reference from the docstrings."""

import importlib
import inspect
import re
from typing import Any

from latex2mathml.converter import convert

_MATH = re.compile(r"^```math\n(.*?)^```", re.MULTILINE | re.DOTALL)
_INLINE_MATH = re.compile(r"\$`(.+?)`\$")
_REFERENCE = re.compile(r"<!-- reference: (.*?) -->")


def on_page_markdown(markdown: str, **_: Any) -> str:
    # Browsers draw MathML themselves, so the site needs no script and no network.
    markdown = _MATH.sub(lambda block: f"<p>{convert(block[1], display='block')}</p>", markdown)
    markdown = _INLINE_MATH.sub(lambda formula: convert(formula[1]), markdown)
    return _REFERENCE.sub(lambda comment: "\n\n".join(map(_reference, comment[1].split())), markdown)


def _reference(package: str) -> str:
    """Each public name, under the path by which users know it."""
    module, short = importlib.import_module(package), package.replace("gametools", "gt")
    entries = [f"## `{short}`"]
    for name in module.__all__:
        if not inspect.ismodule(value := getattr(module, name)):
            options = f"{{heading: {short}.{name}, toc_label: {name}, heading_level: 3, members: false}}"
            entries.append(f"::: {value.__module__}.{value.__name__}\n    options: {options}")
    return "\n\n".join(entries)
