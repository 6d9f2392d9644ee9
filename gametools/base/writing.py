"""The one rule for writing files: gametools replaces only its own output, and only while nobody has changed it.

An output says what it is in a *seal*, such as ``gametools proof, checksum 0123456789abcdef``, which stands wherever
its format allows a remark. The checksum covers the whole file. So the evidence travels with the file when it is
moved or committed, and nothing else is left in the user's folder.

A writer calls `require_replaceable` before its work, puts ``seal(kind)`` into its content, and calls `write_sealed`.
"""

import hashlib
import os
import re
import stat
import uuid
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gametools.base.errors import InputError

_BLANK = "0" * 16
_LARGEST_OUTPUT = 1_000_000_000
"""In bytes. A larger file is taken for the user's, unread."""


def seal(kind: str) -> str:
    """The text that marks an output of this kind, such as ``"proof"``. `write_sealed` fills in its checksum."""
    return f"gametools {kind}, checksum {_BLANK}"


def checksum(content: bytes) -> str:
    """Line ends do not count, since git changes them on Windows."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[: len(_BLANK)]


def require_replaceable(
    path: str | Path, kind: str, *, reads: Iterable[str | Path] = (), sealed_in: Iterable[Path] = ()
) -> None:
    """Refuse ``path`` unless it is free, empty, or an unchanged output of this kind.

    ``reads`` are the command's inputs, which are kept even if gametools wrote them. A format with no room for a
    seal, such as CSV, has its `checksum` in one of the files ``sealed_in``.
    """
    require_writable(path)
    if not os.path.exists(path):
        return
    if any(os.path.exists(source) and os.path.samefile(source, path) for source in reads):
        raise InputError(f"Cannot write {path}: it is a file that this command reads. Choose another path.")
    content = _content_of(path)
    if os.path.getsize(path) == 0 or any(checksum(content).encode() in _content_of(other) for other in sealed_in):
        return
    if not _seals(kind).search(content):
        cause = f"it exists, and is not a {kind} as gametools wrote it"
    elif content != _sealed(content, kind):
        cause = "it was changed after gametools wrote it"
    else:
        return
    raise InputError(f"Cannot write {path}: {cause}. Move or delete it, or choose another path.")


def write_sealed(path: str | Path, kind: str, content: str | bytes) -> None:
    """Write an output whose content holds ``seal(kind)``."""
    require_replaceable(path, kind)  # again, since the user may have saved the file during the work
    write_atomically(path, _sealed(content.encode() if isinstance(content, str) else content, kind))


def require_writable(path: str | Path) -> None:
    """Refuse a file that could not be written, or that is marked read-only."""
    target = Path(os.path.realpath(path))
    folder = next(parent for parent in (*target.parents, target) if os.path.exists(parent))
    if os.path.exists(target) and not os.path.isfile(target):
        cause = "it is not an ordinary file"
    elif os.path.exists(target) and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        cause = "it is read-only"
    elif not folder.is_dir():
        cause = f"{folder} is not a folder"
    elif not os.access(folder, os.W_OK | os.X_OK):
        cause = f"the folder {folder} is read-only"
    else:
        return
    raise InputError(f"Cannot write {path}: {cause}. Choose another path.")


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Replace the file whole, with its permissions, or leave it as it was. Missing folders are made.

    The caller must already know that no content of the user's is lost.
    """
    require_writable(path)
    target = Path(os.path.realpath(path))
    draft = target.parent / f".gametools-{uuid.uuid4().hex}.tmp"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(0o600 if target.exists() else 0o666)  # a private file's draft is never readable by others
            with open(draft, "wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                _copy_permissions(target.stat(), draft)
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def path_from(folder: str | Path, path: str | Path) -> str:
    """How a file in ``folder`` names ``path``: relatively, unless Windows has them on different drives."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return Path(path).absolute().as_posix()


def _content_of(path: str | Path) -> bytes:
    """Empty for a file that cannot be read, or is too large to be an output."""
    with suppress(OSError):
        if os.path.getsize(path) <= _LARGEST_OUTPUT:
            return Path(path).read_bytes()
    return b""


def _seals(kind: str) -> re.Pattern[bytes]:
    return re.compile(seal(kind).replace(_BLANK, "[0-9a-f]{16}").encode())


def _sealed(content: bytes, kind: str) -> bytes:
    """The checksum is that of the content with a blank seal, so sealing an unchanged output changes nothing."""
    return _with_checksum(content, kind, checksum(_with_checksum(content, kind, _BLANK)))


def _with_checksum(content: bytes, kind: str, digits: str) -> bytes:
    text = seal(kind).replace(_BLANK, digits).encode()
    content = _seals(kind).sub(text, content)
    if not content.startswith(b"\x89PNG"):
        return content
    # The seal ends a text chunk, and PNG follows each chunk with its CRC.
    end = content.index(text) + len(text)
    crc = zlib.crc32(content[content.rfind(b"tEXt", 0, end) : end])
    return content[:end] + crc.to_bytes(4, "big") + content[end + 4 :]


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        for owner, group in (-1, old.st_gid), (old.st_uid, -1):
            with suppress(OSError):  # only an administrator may give a file to another user
                os.chown(draft, owner, group)
    with suppress(PermissionError):  # some disks, such as FAT, have no modes
        draft.chmod(stat.S_IMODE(old.st_mode))
