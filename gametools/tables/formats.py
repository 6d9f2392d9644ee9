"""One file as a frame. Its first bytes say which format it has, whatever its name."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from gametools.base.disk import read_bytes
from gametools.base.errors import InputError, import_extra, require_at_most
from gametools.tables.delimited import read_delimited
from gametools.tables.options import ReadOptions
from gametools.tables.sheet import require_table_size, table_in

MAX_TABLE_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 1_000_000_000

_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh[1-9]1AY": bz2, b"\xfd7zXZ": lzma}
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook",
    b"PK.{28}mimetype": "an OpenDocument file",
    b"\x89HDF": "an HDF5 file",
    b"%PDF": "a PDF",
    rb"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b".{257}ustar[\0 ]": "a tar archive",
}


def read_file(path: str | Path, options: ReadOptions) -> pd.DataFrame:
    content, source = read_bytes(path, "the table", MAX_TABLE_BYTES), str(path)
    try:
        frame = _frame(content, options, source)
    except (InputError, Warning, MemoryError):
        raise
    except Exception as error:  # a damaged archive, sheet or array can raise nearly anything
        raise InputError(f"{source} is damaged, or is not a table ({error}). Save it again, or as CSV.") from error
    frame.attrs["source"] = source
    return frame


def _frame(content: bytes, options: ReadOptions, source: str, layers: int = 0) -> pd.DataFrame:
    def unpacked(file: IO[bytes]) -> pd.DataFrame:
        require_at_most(layers + 1, 2, f"The number of archives around {source}", "Unpack it.")
        with file:
            inner = file.read(MAX_TABLE_BYTES + 1)
        require_at_most(len(inner), MAX_TABLE_BYTES, f"The unpacked size in bytes of {source}", "Use a smaller file.")
        return _frame(inner, options, source, layers + 1)

    for signature, kind in _UNSUPPORTED.items():
        if re.match(signature, content, re.DOTALL):
            raise InputError(f"{source} is {kind}. Save the table as CSV or xlsx.")
    for signature, module in _COMPRESSIONS.items():
        if re.match(signature, content):
            return unpacked(module.open(io.BytesIO(content)))
    if content.startswith(b"PAR1\x15"):
        return _named(_parquet(content, source), options, source)
    if content.startswith(b"\x93NUMPY"):
        return _named(_arrays({"": np.load(io.BytesIO(content))}, source), options, source)
    if not content.startswith(b"PK\x03\x04"):
        return table_in(read_delimited(content, options, source), options)
    archive = zipfile.ZipFile(io.BytesIO(content))
    size = sum(member.file_size for member in archive.infolist())
    require_at_most(size, MAX_UNPACKED_BYTES, f"The unpacked size in bytes of {source}", "Use a smaller file.")
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", name)]
    if "[Content_Types].xml" in names:
        from gametools.tables.workbook import read_workbook

        return table_in(read_workbook(content, options, source), options)
    if all(name.endswith(".npy") for name in names):
        return _named(_arrays(dict(np.load(io.BytesIO(content))), source), options, source)
    if len(names) > 1:
        raise InputError(
            f"{source} holds {len(names)} files, such as {names[0]!r} and {names[1]!r}. "
            "Unpack it, and name one table in clients.data, or list one for each client."
        )
    return unpacked(archive.open(names[0]))


def _parquet(content: bytes, source: str) -> pd.DataFrame:
    size = import_extra("pyarrow.parquet", "parquet", f"The Parquet file {source}").read_metadata(io.BytesIO(content))
    require_table_size(size.num_rows, size.num_columns, source)
    frame = pd.read_parquet(io.BytesIO(content))
    return frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])


def _arrays(arrays: dict[str, Any], source: str) -> pd.DataFrame:
    """Side by side: a vector or a record's field under its own name, and the columns of X as X0, X1, …."""
    if len({array.shape[:1] for array in arrays.values()}) > 1:
        shapes = ", ".join(f"{name} is {array.shape}" for name, array in list(arrays.items())[:10])
        raise InputError(f"The arrays in {source} differ in length: {shapes}. Save only those with a row per record.")
    parts: list[pd.DataFrame] = []
    for name, array in arrays.items():
        block = array if array.dtype.names else array.reshape(len(array), -1)
        require_table_size(len(block), block[:1].size + sum(part.shape[1] for part in parts), source)
        part = pd.DataFrame(block)
        if not array.dtype.names:
            part.columns = [name] if name and block.shape[1] == 1 else [f"{name}{index}" for index in part.columns]
        parts.append(part)
    return pd.concat(parts, axis=1)


def _named(frame: pd.DataFrame, options: ReadOptions, source: str) -> pd.DataFrame:
    names = list(options.columns or map(str, frame.columns))
    if len(names) != frame.shape[1]:
        raise InputError(f"clients.columns has {len(names)} names, but {source} has {frame.shape[1]} columns.")
    return frame.set_axis(names, axis=1).set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
