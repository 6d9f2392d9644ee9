"""A project is read as its author keeps it, and nothing outside it is opened."""

import gzip
import io
import tarfile
import zipfile

import pytest

from gametools import InputError
from gametools.latex import sources
from gametools.latex.displays import read_document
from gametools.latex.sources import open_project
from gametools.latex.tokens import place, spelling

PROJECT = {
    "main.tex": "\\documentclass{own}\\usepackage{amsmath,style}\n\\begin{document}\n\\include{parts/one}\n"
    "\\input parts/three \\[ \\two = 2 \\]\n\\end{document}\n\\[ 9 = 9 \\]",
    "own.cls": "\\def\\one{1}\\renewcommand{\\section}{\\@startsection}\\def\\one@b{7}",
    "style.sty": "\\newcommand{\\two}{\\one + \\one} \\AtEnd{\\def\\two{0}} \\[ 8 = 8 \\]",
    "parts/one.tex": "\\section{One}\n\\[ \\one = 1 \\]\n\\input{two}\\endinput \\[ 7 = 7 \\]",
    "parts/two.tex": "\\documentclass[../main]{subfiles}\\begin{document}\n\n$$ 4 = 4 $$\\end{document}",
    "parts/three.tex": "",
}
FOUND = [("parts/one.tex:2", "1=1"), ("parts/two.tex:3", "4=4"), ("main.tex:4", "1+1=2")]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def archive(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, text in files.items():
                zipped.writestr(name, text)
        return path
    with tarfile.open(path, "w:gz") as tarred:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            tarred.addfile(member, io.BytesIO(text.encode()))
    return path


def displays(source, root=None):
    document = read_document(source if isinstance(source, str) else open_project(source, root))
    return [(place(each.tokens[0].line), spelling(each.tokens)) for each in document.displays]


def test_a_file_a_folder_and_an_archive_read_alike(tmp_path):
    folder = write(tmp_path / "paper", PROJECT)
    nested = {f"paper/{name}": text for name, text in PROJECT.items()}
    for source in (
        folder / "main.tex",
        folder,
        archive(tmp_path / "a.zip", nested),
        archive(tmp_path / "a.tgz", PROJECT),
    ):
        assert displays(source) == FOUND
    (tmp_path / "one.gz").write_bytes(gzip.compress(rb"\[ 1 = 1 \]"))
    assert displays(tmp_path / "one.gz") == [("one.tex:1", "1=1")]


def test_nothing_outside_the_project_is_opened(tmp_path):
    main = rf"\input{{../shared}} \input{{{tmp_path}/shared}} \input{{link}} \usepackage{{../shared}} \[ \a = 1 \]"
    write(tmp_path, {"paper/main.tex": main, "shared.tex": r"\[ 2 = 2 \]", "shared.sty": r"\def\a{1}"})
    (tmp_path / "paper/link.tex").symlink_to(tmp_path / "shared.tex")
    assert displays(tmp_path / "paper") == [("main.tex:1", r"\a =1")]
    assert displays(tmp_path / "paper", root=tmp_path) == [*[("../shared.tex:1", "2=2")] * 3, ("main.tex:1", "1=1")]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"main.tex": r"\input{a}", "a.tex": r"\begin{document}\input{main}"}, "a.tex → main.tex → a.tex"),
        ({"main.tex": "a = a", "../up.tex": ""}, "outside its folder"),
        ({"main.tex": "a = a", "/up.tex": ""}, "outside its folder"),
        ({"main.tex": "a = a", "zeros": "0" * 200_000}, "unpacked size"),
        ({"a.tex": r"\begin{document}", "b.tex": r"\begin{document}"}, "a.tex, b.tex"),
        ({"paper.pdf": ""}, "no .tex file"),
        ({"main.tex": r"\input{0}", **{f"{k}.tex": rf"\input{{{k + 1}}}" * 9 for k in range(9)}}, "included files"),
    ],
)
@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_refusals(tmp_path, monkeypatch, files, cause, name):
    monkeypatch.setattr(sources, "MAX_ARCHIVE_BYTES", 100_000)
    with pytest.raises(InputError, match=cause):
        displays(archive(tmp_path / name, files))


@pytest.mark.parametrize(
    "text",
    [
        r"\newif\iflong \longtrue \iflong \[ a = 1 \] \else \[ a = 2 \] \fi",
        r"\iffalse \ifx\a\b \fi \[ a = 2 \] \else \[ a = 1 \] \fi",
        r"\newcommand{\v}[1][]{\ifthenelse{\isempty{#1}}{a}{b}} \[ \v = 1 \]",
        r"\NewDocumentCommand{\v}{O{a} m}{#1 = #2} \[ \v{1} \]",
        r"\newcommand{\boxed}[1]{\begin{center}#1\end{center}} \boxed{So \[ a = 1 \]}",
        r"\newenvironment{eq}{\begin{equation}}{\end{equation}} \begin{eq} a = 1 \end{eq}",
        r"$b$$c$ \begin{tikzpicture} $$ \end{tikzpicture} \[ a = 1 \]",
        r"\def\each#1{\ifx#1\relax\else\each\fi} \each x \[ a = 1 \]",
        r"See\footnote{\href{https://example.org/a%27s}{this} and \url{example.org/%7Eb}}. \[ a = 1 \]",
        r"So\footnote[][-5mm]{[0, 1) is meant.} \par \[ a = 1 \]",
    ],
)
def test_tex_that_papers_use(text):
    assert displays(text) == [("line 1", "a=1")]


def test_a_paired_delimiter_may_have_something_before_and_after_it():
    text = r"\DeclarePairedDelimiterXPP\v[1]{f}{(}{)}{^2}{#1 + 1} \[ \v*{a} = 1 \]"
    assert displays(text) == [("line 1", r"f\left (a+1\right )^2=1")]
