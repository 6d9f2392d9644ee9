"""The files of a LaTeX project: a main file with those around it, a folder, or an archive.

Nothing outside the project is opened. An archive is read in memory, and never unpacked.
"""

import gzip
import io
import os
import posixpath
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from gametools.base.disk import decode, read_bytes
from gametools.base.errors import InputError, require_at_most, suggest

MAX_CHARACTERS = 3_000_000
"""Of all the files that are read, each as often as it is included."""
MAX_ARCHIVE_BYTES = 200_000_000
MAX_FILES = 10_000
ARCHIVES = (".zip", ".tar", ".gz", ".tgz")
_BEGINS = re.compile(r"^[^%\n]*\\begin *\{document\}", re.MULTILINE)
_IS_A_PART = re.compile(r"\\documentclass(\[[^\]]*\])?\{(subfiles|standalone)\}")
_USUAL_NAMES = ("main.tex", "ms.tex", "paper.tex")


class Project:
    """A text that names no file. Subclasses have files, which they name relative to the main file's folder."""

    place = ""
    """The path from the working directory to the main file's folder, with its last slash."""

    def __init__(self, text: str, main: str = "") -> None:
        self.text, self.main = text, main

    def read(self, name: str) -> tuple[str, str] | None:
        """The name in its plain form and the text, if the project has that file."""
        return None


class _Folder(Project):
    def __init__(self, main: Path, roots: Iterable[Path]) -> None:
        super().__init__(_text(main), main.name)
        self.folder = main.parent.resolve()
        self.place = "" if main.parent == Path() else f"{main.parent.as_posix()}/"
        self.roots = [self.folder, *(root.resolve() for root in roots)]

    def read(self, name: str) -> tuple[str, str] | None:
        for start in self.roots:  # TeX may be run from any of them
            try:
                path = (start / name).resolve()  # so that no link leads outside
                is_there = any(map(path.is_relative_to, self.roots)) and path.is_file()
            except (OSError, ValueError, RuntimeError):
                continue
            if is_there:
                return Path(os.path.relpath(path, self.folder)).as_posix(), _text(path)
        return None


class _Archive(Project):
    def __init__(self, path: Path) -> None:
        try:
            self.files = {posixpath.normpath(name): content for name, content in _members(path)}
        except (OSError, EOFError, RuntimeError, zlib.error, zipfile.BadZipFile, tarfile.TarError) as error:
            raise InputError(f"Cannot read the archive {path}: {error}. Unpack it, and name its main file.") from None
        main = _main_among({name: content for name, content in self.files.items() if name.endswith(".tex")}, path)
        self.folder = posixpath.dirname(main)
        super().__init__(_decoded(self.files[main], main), posixpath.basename(main))

    def read(self, name: str) -> tuple[str, str] | None:
        for start in (self.folder, ""):
            if (path := posixpath.normpath(posixpath.join(start, name))) in self.files:
                return posixpath.relpath(f"/{path}", f"/{self.folder}"), _decoded(self.files[path], path)
        return None


def open_project(path: Path, root: Path | None = None) -> Project:
    """The project at ``path``. Its files lie in the main file's folder, the working directory, or ``root``."""
    if root is not None and not root.is_dir():
        raise InputError(f"The root {root} is not a folder. Name the folder that holds the whole project.")
    roots = [*([root] if root else []), Path.cwd()]
    if path.is_dir():
        return _Folder(path / _main_among(dict(_tex_files(path)), path), [path, *roots])
    return _Archive(path) if path.suffix.lower() in ARCHIVES else _Folder(path, roots)


def _text(path: Path) -> str:
    return _decoded(read_bytes(path, "the LaTeX file", MAX_CHARACTERS), str(path))


def _decoded(content: bytes, name: str) -> str:
    require_at_most(len(content), MAX_CHARACTERS, f"The size in bytes of {name}", "Use a smaller file.")
    return decode(content, name)


def _tex_files(folder: Path) -> Iterator[tuple[str, bytes]]:
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        count += len(names) + len(folders)
        require_at_most(count, MAX_FILES, f"The number of files in {folder}", "Name the main file.")
        for path in (Path(parent, name) for name in names if name.endswith(".tex")):
            if path.is_file() and not path.is_symlink():
                yield path.relative_to(folder).as_posix(), read_bytes(path, "the LaTeX file", MAX_CHARACTERS)


def _main_among(files: dict[str, bytes], where: Path) -> str:
    """The file that begins a document. Of several, the outermost, and then the one with a usual name."""
    texts = {name: content.decode("latin-1").replace("\0", "") for name, content in files.items()}
    found = [name for name, text in texts.items() if _BEGINS.search(text) and not _IS_A_PART.search(text)] or [*texts]
    if not found:
        raise InputError(f"{where} has no .tex file. Name the paper's sources, and not its PDF.")
    found = sorted(name for name in found if name.count("/") == min(each.count("/") for each in found))
    found = [name for name in found if posixpath.basename(name) in _USUAL_NAMES] or found
    if len(found) > 1:
        mend = "Name one" if where.is_dir() else "Unpack it, and name one"
        raise InputError(f"{where} has several files that may be the main one. {mend}. {suggest('', found)}")
    return found[0]


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each plain file in the archive. arXiv gives a paper of one file as that file, compressed."""
    content = read_bytes(path, "the archive", MAX_ARCHIVE_BYTES)
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as zipped:
            _require_modest(((each.filename, each.file_size) for each in zipped.infolist()), path)
            for entry in zipped.infolist():
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others unpack unchecked
                    raise zipfile.BadZipFile("it is compressed by an unusual method")
                if not entry.is_dir() and not entry.filename.startswith("__MACOSX/"):
                    with zipped.open(entry) as file:
                        yield entry.filename, file.read(MAX_CHARACTERS + 1)
        return
    if content.startswith(b"\x1f\x8b"):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_ARCHIVE_BYTES + 1)
        _require_modest([("main.tex", len(content))], path)
    if content[257:262] != b"ustar":
        yield path.name.partition(".tex")[0].removesuffix(".gz") + ".tex", content
        return
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tarred:
        _require_modest(((each.name, each.size) for each in tarred), path)
        for member in tarred:
            if member.isfile() and (stream := tarred.extractfile(member)):
                yield member.name, stream.read(MAX_CHARACTERS + 1)


def _require_modest(members: Iterable[tuple[str, int]], path: Path) -> None:
    total = 0
    for count, (name, size) in enumerate(members, 1):
        total += abs(size)
        require_at_most(count, MAX_FILES, f"The number of files in {path}", "Keep only the sources.")
        require_at_most(total, MAX_ARCHIVE_BYTES, f"The unpacked size in bytes of {path}", "Keep only the sources.")
        if (parts := PureWindowsPath(name)).anchor or ".." in parts.parts:
            raise InputError(f"The archive {path} has the file {name[:200]!r}, which lies outside its folder.")
