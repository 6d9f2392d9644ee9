"""Reading a user's file within a size limit, and writing one atomically."""

import os
import uuid
from pathlib import Path

from gametools.base.errors import InputError, require_at_most

# Left to choose among all encodings, or to rank these, the library takes short Western text for Chinese.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]
_MOST_MESS = 3.0  # on the library's scale, any text passes but one with a NUL in every other place
_SAMPLE_BYTES = 32  # a longer run of labels such as Å or Ö-1 is as messy as that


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
    try:
        text = content.decode(encoding or _encoding_of(content))
    except LookupError:
        raise InputError(f'{encoding!r} is not an encoding. Set clients.encoding as in "windows-1251".') from None
    except ValueError:
        expected = encoding or "UTF-8, UTF-16 or Windows-1252"
        mend = "Save it as UTF-8 or, for a table, set clients.encoding."
        raise InputError(f"{where} is not text in {expected}. {mend}") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding_of(content: bytes) -> str:
    from charset_normalizer import from_bytes

    readings = from_bytes(
        content,
        steps=1,
        chunk_size=_SAMPLE_BYTES,
        threshold=_MOST_MESS,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    )
    names = (name for reading in readings for name in reading.could_be_from_charset)
    return min(names, key=lambda name: (name != "utf_8", name != "cp1252"))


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
