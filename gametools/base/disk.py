"""Reading a user's file within a size limit, and writing one atomically."""

import codecs
import os
import uuid
from pathlib import Path

from gametools.base.errors import InputError, require_at_most

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_bytes(path: str | Path, what: str, limit: int) -> bytes:
    """The file's content. ``what`` names it in errors, as in "the scenario file"."""
    size_of = f"The size in bytes of {what} {path}"
    try:
        require_at_most(os.stat(path).st_size, limit, size_of, "Use a smaller file.")
        with open(path, "rb") as file:
            content = file.read(limit + 1)  # a pipe reports no size
    except InputError:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {what} {path}: {cause}. Check the path.") from error
    require_at_most(len(content), limit, size_of, "Use a smaller file.")
    return content


def decode(content: bytes, where: str) -> str:
    """Text saved as UTF-8, UTF-16, UTF-32 or Windows-1252, with its line ends made ``\\n``."""
    encodings = [encoding for mark, encoding in _BYTE_ORDER_MARKS if content.startswith(mark)][:1]
    if not encodings and b"\0" in content[:200]:
        encodings = ["utf-16-le" if content[1:200:2].count(0) > content[:200:2].count(0) else "utf-16-be"]
    for encoding in encodings or ["utf-8", "cp1252"]:
        try:
            return content.decode(encoding).replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError:
            continue
    raise InputError(f"{where} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


def read_text(path: str | Path, what: str, limit: int) -> str:
    return decode(read_bytes(path, what, limit), str(path))


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Replace the file whole or leave it as it was. Missing folders are made."""
    target = Path(os.path.realpath(path))
    data = content.encode() if isinstance(content, str) else content
    draft = target.parent / f".gametools-{uuid.uuid4().hex}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not an ordinary file. Choose another path.")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error
