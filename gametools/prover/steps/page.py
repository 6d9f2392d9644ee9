"""The page of ``steps --report``: one HTML file, with no script and nothing to fetch.

Mathematics is MathML, which browsers typeset by themselves. The author's text is never markup: the converter is given
only commands that print, and its tree is written out here, with every text escaped.
"""

import html
import re
from collections import Counter
from collections.abc import Iterable
from importlib.resources import files
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, tostring

from latex2mathml.converter import convert_to_element

from gametools.base.text import printable
from gametools.base.writing import seal, write_sealed
from gametools.latex.opaque import harmless
from gametools.latex.tokens import tokenize, unclosed
from gametools.latex.typography import plain
from gametools.prover.steps.result import VERDICTS, Source, Step, Steps

KIND = "report"
_MEANINGS = {
    "proved": "holds under what it uses",
    "follows": "holds, but uses something that is not itself proved",
    "refuted": "fails at an instance of everything in scope",
    "suspect": "fails as it was read, and its correction is proved",
    "unknown": "is not decided",
    "assumed": "is a definition or a hypothesis",
}
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LAYOUT = frozenset({"stretchy", "fence", "form", "mathvariant", "accent", "width", "linethickness", "movablelimits"})
"""The attributes of MathML that are kept."""
_BREAKS = frozenset("=≤≥<>≠+−")
_WORDS = re.compile(r"(?<![\\\w{])(?:[^\W\d_]{2,} [^\W\d_]{2}|is |are |minimizes )|\$")
_MATHEMATICS = re.compile(r"\$([^$]+)\$|`([^`]+)`")
_PROSE = re.compile(r"((?:(?<!\S)(?:a(?= [^\W\d_]{2})|\(?[^\W\d_][^\W\d_-]+(?:-[^\W\d_]+)*\)?[,.:;]?)(?:\s+|$))+)")
"""A run of words, in a message whose formulas have no delimiters."""
_BOX = r"\unread"  # `plain` drops a box, but this one marks an opaque term
_LONGEST_FORMULA = 5_000
_MOST_UNFOLDED = 4


def write_page(result: Steps, path: str | Path) -> None:
    """Write the page of ``result``. It replaces only a page that gametools wrote, and that is unchanged."""
    write_sealed(path, KIND, page(result))


def page(result: Steps) -> str:
    """The slips, then every step of each file in order."""
    report, counts = result.report(), Counter(step.verdict for step in result.steps)
    anchors = {step.place: f"step-{number}" for number, step in reversed(list(enumerate(result.steps)))}
    switches = "".join(
        f'<label><input type="checkbox" id="show-{verdict}" checked> {_badge(verdict)} '
        f"<b>{counts[verdict]}</b> <small>A step that {_MEANINGS[verdict]}.</small></label>"
        for verdict in VERDICTS
    )
    numbered = list(enumerate(result.steps))
    slips = [
        f'<a href="#step-{number}">{_text(step.place)}</a> {_badge(step.verdict)} {_formula(step.reading or "")}'
        for number, step in numbered
        if step.verdict in ("refuted", "suspect")
    ]
    parts = [f"<h1>{_text(report.headline)}</h1><nav>{switches}</nav>"]
    parts += [f"<h2>Slips</h2>{_list(slips)}"] * bool(slips)
    files_in_order = [(file, list(own)) for file, own in groupby(numbered, lambda item: item[1].file)]
    parts += [_contents(files_in_order)] * (len(files_in_order) > 1)
    parts += [f"<h2>What was left out</h2>{_list(map(_text, result.notes))}"] * bool(result.notes)
    for file, own in files_in_order:
        parts += [f"<h2>{_text(file or 'Steps')}</h2>", *(_article(number, step, anchors) for number, step in own)]
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    style += "".join(f"body:has(#show-{each}:not(:checked)) article.{each} {{ display: none }}\n" for each in VERDICTS)
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta name="generator" content="{seal(KIND)}"><title>{_text(report.headline)}</title><style>{style}</style>'
    )
    body = "\n".join(parts)
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def _contents(files_in_order: list[tuple[str, list[tuple[int, Step]]]]) -> str:
    rows = [f"<th>{''.join(f'<th>{verdict}' for verdict in VERDICTS)}"]
    for file, own in files_in_order:
        counts = Counter(step.verdict for _, step in own)
        cells = "".join(f"<td>{counts[verdict] or ''}" for verdict in VERDICTS)
        rows.append(f'<td><a href="#step-{own[0][0]}">{_text(file)}</a>{cells}')
    return f"<h2>Files</h2><table>{''.join(f'<tr>{row}' for row in rows)}</table>"


def _article(number: int, step: Step, anchors: dict[Source, str]) -> str:
    values = (f"{_statement(name)} = {_text(value)}" for name, value in (step.counterexample or {}).items())
    reading = [*[f"<code>{_text(step.source)}</code>"] * bool(step.source), *map(_message, step.notes)]
    rows = {
        "Correction": f"<ins>{_formula(step.correction)}<br><code>{_text(step.correction)}</code></ins>"
        if step.correction
        else "",
        "Lacks": "; ".join(map(_statement, step.missing_assumptions)),
        "Why": _message(step.reason or ""),
        "Fails at": "; ".join(values),
        "Uses": _sources(step.uses, anchors),
        "Not fully read": _sources(step.unread, anchors),
        "Reading": _folded("the source, and what was inferred", reading) if reading else "",
    }
    details = "".join(f"<dt>{title}</dt><dd>{content}</dd>" for title, content in rows.items() if content)
    return (
        f'<article class="{step.verdict}" id="step-{number}"><header>{_badge(step.verdict)}<br>line {step.line}'
        f"</header><div><p>{_formula(step.reading or step.source)}</p><dl>{details}</dl></div></article>"
    )


def _sources(sources: tuple[Source, ...], anchors: dict[Source, str]) -> str:
    """Each with a link to its step, if it is one. A long list is folded."""
    items = []
    for source in sources:
        anchor = anchors.get(Source(source.file, source.line))
        place = f'<a href="#{anchor}">{_text(source)}</a>' if anchor else _text(source)
        items.append(f"<small>{place}</small> {_statement(source.text)}")
    if len(items) > _MOST_UNFOLDED:
        return _folded(f"{len(items)} statements", items)
    return _list(items) if items else ""


def _folded(summary: str, items: list[str]) -> str:
    return f"<details><summary>{summary}</summary>{_list(items)}</details>"


def _list(items: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{item}</li>' for item in items)}</ul>"


def _badge(verdict: str) -> str:
    return f'<span class="badge {verdict}">{verdict}</span>'


def _text(text: object) -> str:
    return html.escape(printable(str(text)))


def _statement(text: str) -> str:
    """A formula, or a sentence with formulas in it."""
    return _message(text) if _WORDS.search(text) else _formula(text)


def _message(text: str) -> str:
    """Words stay text. What is between dollar signs is typeset, and so is other LaTeX that no backticks quote."""
    shown = []
    for place, part in enumerate(_MATHEMATICS.split(text)):
        if place % 3:
            shown.append(part and (_formula(part) if place % 3 == 1 else f"<code>{_text(part)}</code>"))
            continue
        for piece in _PROSE.split(part):
            formula = piece.rstrip(" ,.;:")
            is_latex = re.search(r"\\[a-zA-Z|]|[_^]\{", formula) and not unclosed(tokenize(formula))
            shown.append(_formula(formula) + _text(piece[len(formula) :]) if is_latex else _text(piece))
    return "".join(filter(None, shown))


def _formula(latex: str) -> str:
    """``latex`` as MathML, in pieces between which a line may break; or as text, if it cannot be typeset."""
    try:
        tokens = plain(tokenize(latex.replace(r"\boxed", _BOX))) if len(latex) <= _LONGEST_FORMULA else []
        printed = harmless(tokens).replace(harmless(tokenize(_BOX)), r"\boxed").replace(r"\arg ", r"\mathrm{arg}\,")
        (row,) = convert_to_element(printed.replace(" {", "{").replace(":=", r"\coloneq "), display="block")
    except Exception:  # the converter's errors have no common base
        return f"<code>{_text(latex)}</code>"
    for element in row.iter():
        element.text = element.text and printable(html.unescape(element.text))
        element.attrib = {name: value for name, value in element.attrib.items() if name in _LAYOUT}
        if element.text in ("‖", "|"):  # or a browser stretches it to the tallest term near it
            element.attrib = {"stretchy": "false", "lspace": "0", "rspace": "0"}
    pieces: list[Element] = []
    for element in row:
        if not pieces or (element.tag == "mo" and element.text in _BREAKS and pieces[-1][-1].text not in _BREAKS):
            element.attrib |= {"form": "infix"} if pieces else {}
            pieces.append(Element("math", displaystyle="true"))
        pieces[-1].append(element)
    return "<wbr>".join(tostring(piece, encoding="unicode", method="html") for piece in pieces)
