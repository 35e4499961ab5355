"""A file's cells, before they are read as features and labels, and where in the file each is."""

import csv
import io
import re
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".data", ".parquet", ".pq", ".npz")
DELIMITERS = ",;\t|"
HEAD_ROWS = 200  # the header is looked for among these
MAX_BYTES = 2 * 10**9  # as text cells, a file takes about ten times its size
NUMBER = r"[-+−]?[\d.,]+([eE][-+]?\d+)?"


@dataclass(frozen=True)
class Cells:
    frame: "pd.DataFrame"  # its index has the rows' numbers, and its columns their places from 0
    names: list[str]
    delimiter: str | None = None

    def column(self, place: Any) -> str:
        return f"column {self.names[place]!r}" if self.names[place] else f"column {place + 1}"

    def cell(self, row: Any, place: Any) -> str:
        return f"row {row}, {self.column(place)}"


def read_cells(
    path: Path, label: str | None, delimiter: str | None, header_row: int | None, encoding: str
) -> Cells:
    kind = path.suffix.lower()
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"it has {size / 1e9:.1f} GB, past the limit of {MAX_BYTES / 1e9:g} GB")
    if kind in (".parquet", ".pq"):
        return _parquet(path)
    if kind == ".npz":
        return _npz(path)
    if kind not in (*SUFFIXES, ""):
        raise ValueError(f"{kind} files cannot be read; save it as CSV, TSV, Parquet or NPZ")
    try:
        text = path.read_text(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise ValueError(
            f"it is not {encoding} text ({error}); give --encoding, such as cp1252 or utf-16"
        ) from error
    except LookupError as error:
        raise ValueError(f"--encoding: {error}") from error
    if "\0" in text:
        raise ValueError(f"it is not {encoding} text; give --encoding, such as utf-16-le")
    return _delimited(text, label, delimiter, header_row)


def _delimited(
    text: str, label: str | None, delimiter: str | None, header_row: int | None
) -> Cells:
    import pandas as pd

    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    if delimiter is not None and len(delimiter) != 1:
        raise ValueError(f"--delimiter takes one character or 'tab', not {delimiter!r}")
    heads = {mark: _head(text, mark, header_row or 0) for mark in delimiter or DELIMITERS}
    delimiter = max(heads, key=lambda mark: _fit(heads[mark], label))
    head = heads[delimiter]
    if not any(map(any, head)):
        raise ValueError("it is empty")
    above = _find_header(head, label) if header_row is None else header_row
    if above > len(head):
        raise ValueError(f"--header-row is {above}, but it has {len(head)} rows")

    # One column to spare, since pandas would cut a first row that is too long.
    columns = max(map(len, head)) + 1
    try:
        frame = pd.read_csv(
            io.StringIO(text),
            sep=delimiter,
            header=None,
            names=range(columns),
            index_col=False,
            dtype="string[pyarrow]",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise ValueError(f"its rows differ in length, or a quote is left open: {error}") from error
    frame.index += 1
    frame = frame.iloc[above:].fillna("").apply(lambda cells: cells.str.strip())
    filled = frame != ""
    names = (head[above - 1] if above else []) + [""] * columns
    named = [place for place in frame if names[place]]
    for place in frame.columns[named[-1] + 1 :] if named else []:
        for row in frame.index[filled[place]][:1]:
            raise ValueError(
                f"row {row} has {frame.loc[row, place]!r} past the last column of the header in "
                f"row {above}. If commas are also its decimal marks, save it with semicolons"
            )
    kept = [place for place in frame if names[place] or filled[place].any()]
    return Cells(frame.loc[filled.any(axis=1), kept], names[:columns], delimiter)


def _head(text: str, delimiter: str, more: int) -> list[list[str]]:
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        return [[cell.strip() for cell in row] for row in islice(rows, HEAD_ROWS + more)]
    except csv.Error:  # a field too long for this to be the delimiter
        return []


def _usual_length(head: list[list[str]]) -> tuple[int, int]:
    """The commonest number of filled cells, if above 1, and how many rows have it."""
    lengths = Counter(count for row in head if (count := sum(map(bool, row))) > 1)
    return max(lengths.items(), key=lambda item: item[::-1], default=(0, 0))


def _fit(head: list[list[str]], label: str | None) -> tuple[bool, int, int]:
    """How well a delimiter splits the rows: with the label among the cells, evenly, and cleanly."""
    others = sum(mark in cell for row in head for cell in row for mark in DELIMITERS[1:])
    return any(label in row and len(row) > 1 for row in head), _usual_length(head)[1], -others


def _find_header(head: list[list[str]], label: str | None) -> int:
    """The header's row, from 1: above the numbers, it names the label or else is full of text."""
    length, _ = _usual_length(head)
    header = None
    for number, row in enumerate(head, 1):
        cells = [cell for cell in row if cell]
        numbers = sum(bool(re.fullmatch(NUMBER, cell)) for cell in cells)
        if label in cells and len(cells) > 1:
            header = number
        elif 2 * numbers >= len(cells) > 0 and len(cells) >= length:
            if header is None:
                raise ValueError(
                    f"row {number} holds numbers, with no header above it. Give --header-row 0 if "
                    "it has none, and then columns by their numbers, or --header-row N"
                )
            break
        elif (
            cells
            and len(cells) >= length - 1
            and (header is None or _is_title(head[header - 1], label, length))
        ):
            header = number
    if header is None:
        raise ValueError("no row looks like a header; give --header-row or --delimiter")
    return header


def _is_title(row: list[str], label: str | None, length: int) -> bool:
    return len(row) < length or (label not in row and sum(map(bool, row)) < length - 1)


def _parquet(path: Path) -> Cells:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return _typed(pq.ParquetFile(path).read().to_pandas())
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"it is truncated, or is not a Parquet file ({error})") from error


def _npz(path: Path) -> Cells:
    """An array of shape (n,) is a column, and one of shape (n, d) is d of them."""
    import pandas as pd

    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = {name: np.asarray(array) for name, array in archive.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"it is truncated, or is not an NPZ file ({error})") from error
    except ValueError as error:
        raise ValueError(
            f"an array is damaged or holds Python objects; save text with astype(str) ({error})"
        ) from error
    if len({array.shape[:1] for array in arrays.values()}) != 1 or any(
        array.ndim not in (1, 2) for array in arrays.values()
    ):
        shapes = ", ".join(f"{name} has {array.shape}" for name, array in arrays.items())
        raise ValueError(
            f"every array must have shape (n,) or (n, d), but {shapes or 'it has none'}"
        )
    columns = {}
    for name, array in arrays.items():
        block = array.astype(str) if array.dtype.kind == "S" else array
        block = block.astype(block.dtype.newbyteorder("="))
        for j, column in enumerate(np.atleast_2d(block.T)):
            columns[name if block.size == len(block) else f"{name}[{j}]"] = column
    return _typed(pd.DataFrame(columns))


def _typed(frame: "pd.DataFrame") -> Cells:
    names = [str(name).strip() for name in frame.columns]
    return Cells(
        frame.set_axis(range(len(names)), axis=1).set_axis(range(1, len(frame) + 1)), names
    )
