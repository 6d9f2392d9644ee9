"""Drop what only affects how a formula looks, and give each symbol one spelling."""

import re
import unicodedata
from itertools import dropwhile, groupby, takewhile

from gametools.base.errors import require_at_most
from gametools.formulas.operators import commanded
from gametools.latex.tokens import (
    CLOSERS,
    GREEK,
    OPENERS,
    RELATION_SIGNS,
    TEXTS,
    Token,
    argument,
    commands,
    group_end,
    spelling,
    tokenize,
)

MAX_DEPTH = 40
GAP, REMARK = r"\quad", r"\text"

_SPELLINGS = {
    r"\le": commands("leq leqslant leqq"),
    r"\ge": commands("geq geqslant geqq"),
    r"\ne": commands("neq"),
    "<": commands("lt"),
    ">": commands("gt"),
    ":=": commands("coloneqq coloneq triangleq doteq defeq") | {"≔", "≜"},
    "=:": commands("eqqcolon"),
    r"\|": commands("Vert parallel"),
    "|": commands("vert"),
    "[": commands("lbrack"),
    "]": commands("rbrack"),
    r"\{": commands("lbrace"),
    r"\}": commands("rbrace"),
    "*": commands("ast star"),
    r"\top": commands("intercal"),
    r"\frac": commands("dfrac tfrac cfrac nicefrac sfrac"),
    r"\bar": commands("overline widebar"),
    r"\hat": commands("widehat"),
    r"\tilde": commands("widetilde"),
    r"\vec": commands("Vec overrightarrow"),
    r"\dots": commands("ldots cdots dotsc dotsb dotsm dotso") | {"…"},
    r"\infty": {"∞"},
    r"\boldsymbol": commands("bm pmb"),
    r"\mathbb": commands("mathds mathbbm Bbb"),
    r"\mathbf": commands("textbf"),
    "{": commands("bgroup"),
    "}": commands("egroup"),
    r"\to": commands("rightarrow longrightarrow"),
    ":": commands("colon vcentcolon"),
    r"\\": commands("cr newline"),
    GAP: commands("qquad hfill"),
}
_SPELLED = {other: usual for usual, others in _SPELLINGS.items() for other in others}
_WIDE_SPACES = frozenset({r"\ ", "~", r"\;"})
_TEXT_STYLES = commands(
    "tiny scriptsize footnotesize small normalsize large Large normalfont sffamily rmfamily upshape mdseries"
)
_DROPPED = commands(
    ", : ! > / displaystyle textstyle scriptstyle limits nolimits nonumber notag qedhere allowbreak thinspace "
    "enspace medspace thickspace negthinspace negmedspace relax xspace protect strut mathstrut "
    "allowdisplaybreaks IEEEnonumber IEEEyesnumber delimsize nobreak scriptscriptstyle "
    "begingroup endgroup boldmath footnotemark centering numberthis negthickspace"
).union(_WIDE_SPACES, _TEXT_STYLES)
_DROPPED_WITH_ARGUMENT = commands(
    "label tag vspace vphantom color textcolor intertext shortintertext footnote noalign index stepcounter "
    "refstepcounter"
)
_KERNS = commands("mkern kern hskip mskip")
_DIMENSION = re.compile(r"[-+]*(?:[\d.]*\\[a-z]+|[\d.]+(?:mu|pt|em|ex|mm|cm|in))")
_GAPS = commands("hspace phantom hphantom mspace")
_WRAPPERS = commands(
    "ensuremath boxed mathop mathrel mathbin mathord mathopen mathclose mathinner smash lefteqn mathclap shoveleft "
    "shoveright underbrace overbrace underbracket substack mathrlap mathllap smashoperator cancel bcancel mathnormal"
)
_LARGE = commands("sum prod max min sup inf lim")
_STACKED = commands("overset underset stackrel")
_WORDS = TEXTS | commands("mathrm operatorname mathit textsc")
_BOLD = commands("boldsymbol mathbf")
_CONNECTIVES = re.compile(r"and|or|if|iff|for|forall|by|since|where|when|with|as|a\.s\.?|s\.t\.?|w\.(h\.)?p\.?")
_REFERENCES = commands("eqref ref cref Cref autoref cite citep citet")
_OLD_FONTS = {r"\bf": r"\mathbf", r"\cal": r"\mathcal", r"\rm": r"\mathrm", r"\sf": r"\mathsf", r"\it": r"\mathit"}
_SCRIPT_MARKS = {"<super>": "^", "<sub>": "_"}
_SIZE = re.compile(r"\\(?:(left)|(right)|(middle)|[bB]igg?(?:(l)|(r)|(m))?)|\\m(?:(left)|(right))")
_OPENING = {r"\|": r"\lVert", "||": r"\lVert", "|": r"\lvert", "<": r"\langle"}
_CLOSING = {r"\|": r"\rVert", "||": r"\rVert", "|": r"\rvert", ">": r"\rangle"}
_INNER = re.compile(r"\\(begin|end)\{(aligned|alignedat|split|gathered|multlined|array|subarray)\}")
_BLOCK = re.compile(r"\\begin\{\w*(cases|matrix)\}")
_UPRIGHT_LETTER = re.compile(r"\\operatorname\{(\w)\}")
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
    kept = _with_double_bars(_with_fractions(_plain(_with_scripts(tokens))))
    texts = [token.text for token in kept]
    if texts.count(r"\lVert") != texts.count(r"\rVert"):  # the two print alike, so authors mix them up
        return [token._replace(text=r"\|") if token.text in (r"\lVert", r"\rVert") else token for token in kept]
    return kept


def _with_scripts(tokens: list[Token]) -> list[Token]:
    """``tokens`` with each run of Unicode's raised or lowered characters as a script."""

    def mark_of(token: Token) -> str:
        return _SCRIPT_MARKS.get(unicodedata.decomposition(token.text[0]).partition(" ")[0], "")

    found: list[Token] = []
    for mark, group in groupby(tokens, mark_of):
        run = list(group)
        script = unicodedata.normalize("NFKC", "".join(token.text for token in run)) if mark else ""
        found += tokenize(f"{mark}{{{script}}}", run[0].line) if mark else run
    return found


def _with_double_bars(tokens: list[Token]) -> list[Token]:
    """``tokens`` with a norm for each two bars that open together and close together."""
    found = list(tokens)
    opened: list[int] = []
    partners: dict[int, int] = {}
    for place, token in enumerate(tokens):
        opened += [place] * (token.text == r"\lvert")
        if token.text == r"\rvert" and opened:
            partners[start := opened.pop()] = place
            if partners.get(start + 1) == place - 1:
                found[start], found[place] = Token(r"\lVert", tokens[start].line), Token(r"\rVert", token.line)
                found[start + 1] = found[place - 1] = Token("", 0)
    return [token for token in found if token.text]


def _with_fractions(tokens: list[Token]) -> list[Token]:
    """``tokens`` with {a \\over b} as {\\frac{a}{b}}."""
    found: list[Token] = []
    groups: list[tuple[int, bool]] = []  # where each open brace is, and whether it holds a fraction
    for token in tokens:
        opener, closer = token._replace(text="{"), token._replace(text="}")
        if token.text == r"\over" and groups and not groups[-1][1]:
            start = groups.pop()[0]
            found[start:] = [token._replace(text=r"\frac"), opener, *found[start:], closer, opener]
            groups.append((start, True))
            continue
        found += [closer, token] if token.text == "}" and groups and groups.pop()[1] else [token]
        groups += [(len(found), False)] * (token.text == "{")
    return found


def _plain(tokens: list[Token]) -> list[Token]:
    kept: list[Token] = []
    position = 0
    blocks: list[str] = []  # the open environments whose rows are no steps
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
        elif text in (r"\addtocounter", r"\setcounter"):
            position = group_end(tokens, group_end(tokens, position))
        elif text in _KERNS:
            ends = range(position + 1, position + 12)
            position = next((end for end in ends if _DIMENSION.fullmatch(spelling(tokens[position:end]))), position)
        elif text in ("^", "_") and kept and kept[-1].text in (*RELATION_SIGNS, ":="):
            note, position = argument(tokens, position)
            kept += _stacked(text, note, [kept.pop()], line)
        elif text in ("^", "_") and ahead == "{" and r"\\" in (each.text for each in argument(tokens, position)[0]):
            inside, position = argument(tokens, position)  # the rows of a script are a list
            rows = [Token(",", line) if token.text == r"\\" else token for token in inside]
            kept += _plain([Token(text, line), Token("{", line), *rows, Token("}", line)])
        elif text in _BOLD:
            inside, position = argument(tokens, position)
            kept += _bold(Token(text, line), _plain(inside))
        elif text in _STACKED:
            note, position = argument(tokens, position)
            inside, position = argument(tokens, position)
            kept += _stacked(text, note, inside, line)
        elif text in _WRAPPERS:
            if ahead == "[" and text.startswith(r"\smash"):
                position += "".join(token.text[0] for token in tokens[position : position + 4]).find("]") + 1
            inside, position = argument(tokens, position)
            if text.startswith((r"\under", r"\over")):
                if position < len(tokens) and tokens[position].text in ("_", "^"):
                    position = group_end(tokens, position + 1)
                    position = group_end(tokens, position) if tokens[position - 1].text in _WORDS else position
            elif text == r"\substack":
                inside = [Token(",", line) if token.text == r"\\" else token for token in inside]
            kept += _plain(inside)
        elif text in _WORDS:
            inside, position = argument(tokens, position + (ahead == "*"))
            kept += _word(text, inside, line)
        elif blocks and text == blocks[-1]:
            blocks.pop()
            kept.append(Token(")", line))
        elif _BLOCK.fullmatch(text) or (text.startswith(r"\begin") and kept and kept[-1].text in OPENERS - {"{"}):
            blocks.append(text.replace("begin", "end", 1))
            kept += [Token("(", line), Token(text, line)]
        elif inner := _INNER.fullmatch(text):
            if inner[1] == "begin":
                position += 3 * (spelling(tokens[position : position + 3]) in ("[t]", "[b]", "[c]"))
                position = group_end(tokens, position) if inner[2] in ("alignedat", "array", "subarray") else position
        elif text in (r"\\", r"\displaybreak", r"\MoveEqLeft"):
            position += ahead == "*"
            length = re.match(r"\[.*?\]", spelling(tokens[position : position + 9]))
            if length and (text != r"\\" or _LENGTH.fullmatch(length[0])):
                position += [token.text for token in tokens[position : position + 9]].index("]") + 1
            kept += [Token(";" if blocks else text, line)] * (text == r"\\")
        elif text == "&" and blocks:
            kept.append(Token(",", line))
        elif text == "{" and ahead in _OLD_FONTS:
            kept += [Token("{", line), Token(_OLD_FONTS[ahead], line)]
            inside, position = argument(tokens, position - 1)
            kept[-1:] = [*_plain([kept[-1], Token("{", line), *inside[1:], Token("}", line)]), Token("}", line)]
        elif text in _OLD_FONTS:  # with no group of its own, it is taken to end with its word
            word = list(takewhile(lambda token: token.text.isalpha(), tokens[position : position + 20]))
            kept += _plain([Token(_OLD_FONTS[text], line), Token("{", line), *word, Token("}", line)] if word else [])
            position += len(word)
        elif text == "}" and kept[-1:] and kept[-1].text == "{" and not _takes_argument(kept[-2:-1]):
            kept.pop()
        elif text == "}" and len(kept) > 1 and kept[-2].text == "{" and kept[-1].text in RELATION_SIGNS:
            del kept[-2]
        elif text == "=" and kept and kept[-1].text in (r"\not", ":"):
            kept[-1] = Token(r"\ne" if kept[-1].text == r"\not" else ":=", line)
        elif text in _WIDE_SPACES and ahead in _WIDE_SPACES:
            kept.append(Token(GAP, line))
        elif text not in _DROPPED:
            kept.append(Token(text, line))
    return kept


def _stacked(command: str, note: list[Token], inside: list[Token], line: int) -> list[Token]:
    """A ``note`` on a sign or on a brace only annotates it. On anything else it is a script, which changes the name."""
    base = _plain(inside)
    if spelling(base) == "=" and _DEFINED_AS.fullmatch(spelling(note)):
        return [Token(":=", line)]
    if spelling(base) == "=" and spelling(note) in ("d", "D", r"\mathcal {D}"):  # equal in distribution
        return [Token(r"\sim", line)]
    is_name = any(token.text.isalnum() or token.text in GREEK or token.text in _LARGE for token in base)
    if not is_name or inside[0].text in _WRAPPERS - {r"\mathop"}:
        return base
    mark = Token("_" if command == r"\underset" else command, line)
    return [*base, mark, Token("{", line), *_plain(note), Token("}", line)]


def _bold(font: Token, inside: list[Token]) -> list[Token]:
    """Bold face makes another name of a letter, whether upright or not. It leaves an operator as it is."""
    inside = [Token(_UPRIGHT_LETTER.sub(r"\1", text), line) for text, line in inside if text != r"\mathrm"]
    texts = [token.text for token in inside if token.text not in "{}"]
    if len(texts) == 1:
        inside = [Token(texts[0], font.line)]
    is_operator = len(texts) == 1 and not (texts[0].isalnum() or texts[0] in GREEK)
    return inside if is_operator else [font, Token("{", font.line), *inside, Token("}", font.line)]


def _takes_argument(before: list[Token]) -> bool:
    return any(token.text in ("^", "_", r"\frac", r"\sqrt") for token in before)


def _remark(inside: list[Token], line: int) -> list[Token]:
    return [Token(REMARK, line), Token("{", line), *inside, Token("}", line)]


def _word(command: str, inside: list[Token], line: int) -> list[Token]:
    """Upright text is an operator, part of a name, or a remark."""
    if inside and inside[0].text in _TEXT_STYLES:
        inside = list(dropwhile(lambda token: token.text in (*_TEXT_STYLES, "~"), inside))
    word = spelling(inside).strip("~")
    is_prose = command != r"\operatorname" and (_CONNECTIVES.fullmatch(word) or re.search(r"[a-z](~|\\ )", word))
    is_text = command in TEXTS or is_prose
    if not is_text:
        word = spelling(inside := _plain(inside))
    if word == "e" or commanded(rf"\operatorname{{{word}}}"):
        return [Token(word if word == "e" else rf"\operatorname{{{word}}}", line)]
    if word in ("argmin", "argmax"):
        return [Token(r"\arg", line), Token("\\" + word[3:], line)]
    if is_prose or word[:1] == "(":  # the space marks it as no term
        return _remark([*inside, Token("~", line)], line)
    if is_text:
        return _remark(inside, line)
    if any(token.text[0] == "\\" for token in inside) or (command == r"\mathit" and len(inside) == 1):
        return inside
    return [Token(r"\mathrm", line), Token("{", line), *inside, Token("}", line)]
