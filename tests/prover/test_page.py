from html.parser import HTMLParser

import pytest

from gametools.base.errors import InputError
from gametools.prover.steps.page import page, write_page
from gametools.prover.steps.result import Source, Step, Steps

MARKUP = [
    "<script>alert(1)</script>",
    r"\text{</math><img src=x onerror=alert(1)>}",
    r"\text{&lt;b&gt; &#x3c;b>}",
    r"\href{javascript:alert(1)}{x} \style{color:red}{x} \class{a}{x} \color{red}{x}",
    r"\newcommand{\a}{\a\a} \a",
    r"\frac{",
    "{" * 3000,
    '"><a href="https://example.invalid">',
]


class Parsed(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def result_with(text):
    sources = (Source(text, 1, text),)
    texts = dict.fromkeys(("file", "source", "reading", "correction", "reason"), text)
    step = Step(line=1, verdict="suspect", uses=sources, unread=sources, counterexample={text: text}, **texts)
    return Steps(verdict="unknown", steps=(step,), notes=(text,))


def test_each_step_stands_beside_its_verdict_premises_and_correction():
    first = Step(file="a.tex", line=3, reading=r"\lVert x \rVert^{2} \ge 0", verdict="proved")
    uses = (Source("a.tex", 3, r"\|x\|^2 \ge 0"), Source("main.tex", 9, "F is convex"))
    second = Step(file="b.tex", line=7, reading="a = b", verdict="suspect", correction=r"a = \frac{b}{2}", uses=uses)
    parsed = Parsed(page(Steps(verdict="unknown", steps=(first, second))))
    assert parsed.tags.count("article") == 2
    assert {"msup", "mfrac", "ins"} <= {*parsed.tags}
    assert all(each in parsed.text for each in ("b.tex:7", "line 7", "main.tex:9", "F is convex", "‖x‖2≥0"))
    assert {value for name, value in parsed.attributes if name == "href"} == {"#step-0", "#step-1"}


def test_the_formulas_of_a_message_are_typeset_and_its_words_are_not():
    notes = (r"\tilde{g}_{i}, x^{k+1} are taken as vectors", r"Let $\eta > 0$ be a step. Say `\eta is fixed`")
    step = Step(file="my_file.tex", line=1, reading=r"\boxed{a \odot b} = c", verdict="unknown", notes=notes)
    parsed = Parsed(page(Steps(verdict="unknown", steps=(step,))))
    assert {"msub", "msup", "menclose"} <= {*parsed.tags}
    assert all(each in parsed.text for each in ("are taken as vectors", "Let η>0 be a step", r"\eta is fixed"))
    assert r"\tilde" not in parsed.text


@pytest.mark.parametrize("text", MARKUP, ids=range(len(MARKUP)))
def test_the_authors_text_stays_text(text):
    parsed, usual = Parsed(page(result_with(text))), Parsed(page(result_with("x")))
    assert {tag for tag in parsed.tags if tag[0] != "m"} <= {*usual.tags, "wbr"}
    assert parsed.tags.count("b") == usual.tags.count("b")
    assert all(value[0] == "#" for name, value in parsed.attributes if name == "href")
    assert not {"src", "style", "onerror", "mathcolor"} & {name for name, _ in parsed.attributes}
    assert text in parsed.text


def test_it_replaces_only_its_own_unchanged_page(tmp_path):
    path = tmp_path / "report.html"
    write_page(result_with("x"), path)
    write_page(result_with("y"), path)
    path.write_text(path.read_text("utf-8") + "mine", "utf-8")
    with pytest.raises(InputError, match="was changed"):
        write_page(result_with("x"), path)
