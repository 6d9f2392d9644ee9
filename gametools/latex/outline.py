"""What an environment or a heading is: a theorem, an assumption, a proof and of what, or mere layout."""

import re
from collections.abc import Mapping
from typing import Literal

from gametools.latex.displays import Piece

Kind = Literal["text", "statement", "assumption", "definition", "proof", "algorithm", "aside", "list", "item"]

PROOF = r"proof|доказательств\w*|beweis|preuve|d[ée]monstration|demostraci\w+|dimostrazione|证明"
_KINDS: dict[Kind, str] = {
    "proof": rf".*(?:{PROOF}).*|pf|prf|solution",
    "assumption": r".*(?:assum|hypothes|condition|предполож|допущен|annahme|voraussetzung).*|as[ms]\w{0,3}",
    "definition": r".*(?:defin|notation|определен).*|def\w{0,2}|dfn",
    "statement": r".*(?:theor|thm|lem|prop|coro|claim|fact|restatable|теорем|лемм|следств|утвержд|satz|teorem).*|cor",
    "algorithm": r"algo.*|procedure|protocol|mechanism",
    "list": r"enumerate|itemize|description|compact\w+|inparaenum|list",
}
_LAYOUT = re.compile(
    r"figure|table|wrap\w+|\w*minipage|flush\w+|quot\w+|\w*frame\w*|\w*box\w*|multicols|append\w+|spacing|\w*size|"
    r"small|large|center|subequations|sloppypar|otherlanguage|columns?|adjustwidth|landscape|refsection"
)
_SETTING = re.compile(
    r"setting|set-?up|prelim|problem|model|notation|assumption|method|algorithm|background|mechanism|formulation"
    r"|framework|постановка|обозначения",
    re.IGNORECASE,
)
_ASIDE = r"experiment|numerical|empirical|simulation|example|related|эксперимент"


def kind_of(name: str, captions: Mapping[str, str]) -> Kind | None:
    """None for mere layout. An environment that is not known keeps its hypotheses to itself."""
    caption = captions.get(name, name)
    for text in (captions.get(caption, caption), name):
        for kind, pattern in _KINDS.items():
            if re.fullmatch(pattern, text, re.IGNORECASE):
                return kind
    return None if _LAYOUT.fullmatch(name) and name not in captions else "aside"


def words_of(title: tuple[Piece, ...]) -> str:
    return " ".join(piece.text for piece in title if piece.kind == "words")


def references_of(title: tuple[Piece, ...]) -> list[str]:
    return [piece.text for piece in title if piece.kind == "ref"]


def is_proof(title: tuple[Piece, ...]) -> bool:
    """Whether this is the heading of one proof, and not of several."""
    return bool(re.search(rf"\b(?:{PROOF})\b", words_of(title), re.IGNORECASE))


def is_setting(title: tuple[Piece, ...], is_first: bool) -> bool:
    """Whether the section so headed sets the scene for the whole document, as the first to stipulate anything may."""
    words = words_of(title)
    return bool(is_first or _SETTING.search(words)) and not re.search(_ASIDE, words, re.IGNORECASE)
