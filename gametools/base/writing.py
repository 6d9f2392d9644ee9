"""Writing a file whole, or not at all."""

import os
import uuid
from pathlib import Path

from gametools.base.errors import InputError


def require_writable(path: str | Path) -> None:
    """Refuse a file that could not be written. Call it before the work of filling the file."""
    target = Path(os.path.realpath(path))
    folder = next(parent for parent in (*target.parents, target) if os.path.exists(parent))
    if os.path.exists(target) and not os.path.isfile(target):
        cause = "it is not an ordinary file"
    elif not folder.is_dir():
        cause = f"{folder} is not a folder"
    elif not os.access(folder, os.W_OK | os.X_OK):
        cause = f"the folder {folder} is read-only"
    else:
        return
    raise InputError(f"Cannot write {path}: {cause}. Choose another path.")


def write_atomically(path: str | Path, content: str | bytes) -> None:
    """Replace the file whole or leave it as it was. Missing folders are made."""
    require_writable(path)
    target = Path(os.path.realpath(path))
    data = content.encode() if isinstance(content, str) else content
    draft = target.parent / f".gametools-{uuid.uuid4().hex}.tmp"
    try:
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
