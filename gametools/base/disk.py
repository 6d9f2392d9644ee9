"""Reading a user's file within a size limit, and turning its bytes into text."""

import os
from pathlib import Path

from gametools.base.errors import InputError, require_at_most

_SAVE_AS_UTF8 = "Save it as UTF-8 or, for a table, set clients.encoding."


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


def encoding_of(content: bytes, where: str) -> str:
    """The library's guess, which can be wrong where a short text is not Unicode."""
    from chardet import EncodingEra, detect

    # The encodings of DOS, old Macs and mainframes would only add wrong guesses.
    name = detect(content, encoding_era=EncodingEra.MODERN_WEB, max_bytes=len(content) + 1)["encoding"]
    if name is None:
        raise InputError(f"{where} is not text: it has NUL or other control characters. {_SAVE_AS_UTF8}")
    return name


def decode(content: bytes, where: str, encoding: str | None = None) -> str:
    """The text, with its line ends made ``\\n``."""
    encoding = encoding or encoding_of(content, where)
    try:
        text = content.decode(encoding)
    except LookupError:
        raise InputError(f'{encoding!r} is not an encoding. Set clients.encoding as in "windows-1251".') from None
    except ValueError:
        raise InputError(f"{where} is not text in {encoding}. {_SAVE_AS_UTF8}") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: str | Path, what: str, limit: int) -> str:
    return decode(read_bytes(path, what, limit), str(path))
