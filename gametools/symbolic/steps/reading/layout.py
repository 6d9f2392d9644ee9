"""Drop what only affects how a formula looks, and give each symbol one spelling."""

import re

from gametools.base.errors import require_at_most
from gametools.symbolic.steps.reading.tokens import CLOSERS, OPENERS, Token, argument, group_end, spelling

MAX_DEPTH = 40
GAP, REMARK = r"\quad", r"\text"
RELATIONS = frozenset({"=", "<", ">", r"\le", r"\ge", r"\ne"})
OPERATORS = frozenset({"Var", "var", "Cov", "cov", "E", "V", "exp", "log", "ln", "max", "min", "e"})


def _commands(names: str) -> frozenset[str]:
    return frozenset("\\" + name for name in names.split())


_SPELLINGS = {
    r"\le": _commands("leq leqslant leqq"),
    r"\ge": _commands("geq geqslant geqq"),
    r"\ne": _commands("neq"),
    "<": _commands("lt"),
    ">": _commands("gt"),
    ":=": _commands("coloneqq coloneq triangleq doteq defeq"),
    "=:": _commands("eqqcolon"),
    r"\|": _commands("Vert parallel"),
    "|": _commands("vert"),
    "[": _commands("lbrack"),
    "]": _commands("rbrack"),
    r"\{": _commands("lbrace"),
    r"\}": _commands("rbrace"),
    "*": _commands("ast star"),
    r"\top": _commands("intercal"),
    r"\frac": _commands("dfrac tfrac cfrac nicefrac sfrac"),
    r"\bar": _commands("overline widebar"),
    r"\hat": _commands("widehat"),
    r"\tilde": _commands("widetilde"),
    r"\boldsymbol": _commands("bm pmb"),
    r"\mathbb": _commands("mathds mathbbm Bbb"),
    r"\mathbf": _commands("textbf"),
    r"\log": _commands("ln"),
    r"\\": _commands("cr newline"),
    GAP: _commands("qquad hfill"),
}
_SPELLED = {other: usual for usual, others in _SPELLINGS.items() for other in others}
_DROPPED = {r"\ ", "~"} | _commands(
    ", ; : ! > / displaystyle textstyle scriptstyle limits nolimits nonumber notag qedhere allowbreak thinspace "
    "enspace medspace thickspace negthinspace negmedspace relax xspace protect strut mathstrut small footnotesize "
    "scriptsize normalsize allowdisplaybreaks IEEEnonumber IEEEyesnumber delimsize nobreak"
)
_DROPPED_WITH_ARGUMENT = _commands("label tag vspace vphantom color intertext shortintertext footnote noalign")
_GAPS = _commands("hspace phantom hphantom mspace")
_WRAPPERS = _commands(
    "ensuremath boxed mathop mathrel mathbin mathord mathopen mathclose mathinner smash lefteqn mathclap shoveleft "
    "shoveright underbrace overbrace underbracket substack"
)
_SECOND_ARGUMENT = _commands("overset underset stackrel textcolor")
_WORDS = _commands("text textrm textit textnormal textup textsf texttt mbox hbox emph mathrm operatorname mathit")
_REFERENCES = _commands("eqref ref cref Cref autoref cite citep citet")
_OLD_FONTS = {r"\bf": r"\mathbf", r"\cal": r"\mathcal", r"\rm": r"\mathrm", r"\sf": r"\mathsf"}
_SIZE = re.compile(r"\\(?:(left)|(right)|(middle)|[bB]igg?(?:(l)|(r)|(m))?)|\\m(?:(left)|(right))")
_OPENING = {r"\|": r"\lVert", "||": r"\lVert", "|": r"\lvert", "<": r"\langle"}
_CLOSING = {r"\|": r"\rVert", "||": r"\rVert", "|": r"\rvert", ">": r"\rangle"}
_INNER = re.compile(r"\\(begin|end)\{(aligned|alignedat|split|gathered|multlined|array)\}")
_LENGTH = re.compile(r"\[-?[\d.]*(pt|mm|cm|em|ex|in|mu|\\[a-z]+ ?)\]")
_DEFINED_AS = re.compile(r"(\\\w+ ?)?\{?(def|\\Delta|\\triangle)\.? ?\}?")


def require_shallow(tokens: list[Token]) -> None:
    """Refuse ``tokens`` whose brackets nest past the limit."""
    depth = 0
    for token in tokens:
        depth = 0 if token.text == r"\\" else depth + (token.text in OPENERS) - (token.text in CLOSERS)
        if depth > MAX_DEPTH:
            require_at_most(depth, MAX_DEPTH, f"The nesting of brackets at line {token.line}", "Name a part of it.")


def plain(tokens: list[Token]) -> list[Token]:
    """``tokens`` without sizes, spacing, labels and annotations."""
    kept: list[Token] = []
    position = 0
    while position < len(tokens):
        text, line = tokens[position]
        text, position = _SPELLED.get(text, text), position + 1
        ahead = tokens[position].text if position < len(tokens) else ""
        if size := _SIZE.fullmatch(text):
            side = (size[size.lastindex] if size.lastindex else " ")[0]
            bars = {"l": _OPENING, "r": _CLOSING, "m": {"|": r"\mid"}}.get(side, {})
            if ahead == "." or _SPELLED.get(ahead, ahead) in bars:
                kept += [] if ahead == "." else [Token(bars[_SPELLED.get(ahead, ahead)], line)]
                position += 1
        elif text in _DROPPED_WITH_ARGUMENT or text in _GAPS or text in _REFERENCES:
            position = group_end(tokens, position + (ahead == "*"))
            if text not in _DROPPED_WITH_ARGUMENT:
                kept += [Token(GAP, line)] if text in _GAPS else _remark([], line)
        elif text in _SECOND_ARGUMENT:
            note, position = argument(tokens, position)
            inside, position = argument(tokens, position)
            defines = spelling(inside) == "=" and _DEFINED_AS.fullmatch(spelling(note))
            kept += [Token(":=", line)] if defines else plain(inside)
        elif text in _WRAPPERS:
            inside, position = argument(tokens, position)
            if text.startswith((r"\under", r"\over")):
                if position < len(tokens) and tokens[position].text in ("_", "^"):
                    position = group_end(tokens, position + 1)
                    position = group_end(tokens, position) if tokens[position - 1].text in _WORDS else position
            elif text == r"\substack":
                inside = [Token(",", line) if token.text == r"\\" else token for token in inside]
            kept += plain(inside)
        elif text in _WORDS:
            inside, position = argument(tokens, position + (ahead == "*"))
            kept += _word(text, inside, line)
        elif inner := _INNER.fullmatch(text):
            if inner[1] == "begin":
                position += 3 * (spelling(tokens[position : position + 3]) in ("[t]", "[b]", "[c]"))
                position = group_end(tokens, position) if inner[2] in ("alignedat", "array") else position
        elif text in (r"\\", r"\displaybreak", r"\MoveEqLeft"):
            position += ahead == "*"
            length = re.match(r"\[.*?\]", spelling(tokens[position : position + 9]))
            if length and (text != r"\\" or _LENGTH.fullmatch(length[0])):
                position += [token.text for token in tokens[position : position + 9]].index("]") + 1
            kept += [Token(text, line)] * (text == r"\\")
        elif text == "{" and ahead in _OLD_FONTS:
            kept += [Token("{", line), Token(_OLD_FONTS[ahead], line)]
            inside, position = argument(tokens, position - 1)
            kept[-1:] = [*plain([kept[-1], Token("{", line), *inside[1:], Token("}", line)]), Token("}", line)]
        elif text == "}" and kept[-1:] and kept[-1].text == "{" and not _takes_argument(kept[-2:-1]):
            kept.pop()
        elif text == "}" and len(kept) > 1 and kept[-2].text == "{" and kept[-1].text in RELATIONS:
            del kept[-2]
        elif text == "=" and kept and kept[-1].text in (r"\not", ":"):
            kept[-1] = Token(r"\ne" if kept[-1].text == r"\not" else ":=", line)
        elif text not in _DROPPED:
            kept.append(Token(text, line))
    return kept


def _takes_argument(before: list[Token]) -> bool:
    return any(token.text in ("^", "_", r"\frac", r"\sqrt") for token in before)


def _remark(inside: list[Token], line: int) -> list[Token]:
    return [Token(REMARK, line), Token("{", line), *inside, Token("}", line)]


def _word(command: str, inside: list[Token], line: int) -> list[Token]:
    """Upright text is an operator, part of a name, or a remark."""
    is_text = command not in (r"\mathrm", r"\operatorname", r"\mathit")
    if not is_text:
        inside = plain(inside)
    word = spelling(inside)
    if word in OPERATORS:
        name = {"var": "Var", "V": "Var", "cov": "Cov", "ln": "log"}.get(word, word)
        return [Token(name if name == "e" else rf"\operatorname{{{name}}}", line)]
    if is_text or word[:1] == "(":
        return _remark(inside, line)
    if any(token.text[0] == "\\" for token in inside):
        return inside
    return [Token(r"\mathrm", line), Token("{", line), *inside, Token("}", line)]
