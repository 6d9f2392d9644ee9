"""Reading a user's file within a size limit."""

import os
from pathlib import Path

from gametools.base.errors import InputError, require_at_most

# Left to choose among all encodings, the library misreads short Western text.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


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


def decode(content: bytes, where: str, encoding: str | None = None) -> str:
    """Text in ``encoding``, or else in Unicode or Windows-1252, with its line ends made ``\\n``."""
    from chardet import detect

    name = encoding or detect(content, include_encodings=_ENCODINGS, max_bytes=len(content) + 1)["encoding"]
    try:
        text = content.decode(name or "utf-8")  # it names none for text with many control characters
    except LookupError:
        raise InputError(f'{encoding!r} is not an encoding. Set clients.encoding as in "windows-1251".') from None
    except ValueError:
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        mend = "Save it as UTF-8 or, for a table, set clients.encoding."
        raise InputError(f"{where} is not text in {expected}. {mend}") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | Path, what: str, limit: int) -> str:
    return decode(read_bytes(path, what, limit), str(path))
