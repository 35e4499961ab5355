"""Cells as numbers, with one decimal mark for the whole table."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shatterlab.tables.cells import Cells

if TYPE_CHECKING:
    import pandas as pd

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "<na>")
TRUTH = {"true": "1", "false": "0"}
OTHER_MARK = {".": ",", ",": "."}
SPACES = " \u00a0\u202f'’"  # between thousands


def pattern(mark: str) -> str:
    """A number with this decimal mark. The other one may part its thousands."""
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}([{OTHER_MARK[mark]}{SPACES}][0-9]{{3}})+)"
    return rf"[-+−]?({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?"


def as_text(column: "pd.Series[Any]") -> "pd.Series[str]":
    return column.astype("string[pyarrow]").fillna("").str.strip()


def parse(text: "pd.Series[str]", mark: str) -> NDArray[np.float64]:
    """Every cell must match `pattern(mark)`."""
    plain = text.str.replace(f"[{OTHER_MARK[mark]}{SPACES}]", "", regex=True)
    return plain.str.replace(mark, ".").str.replace("−", "-").to_numpy(object).astype(np.float64)


def read_features(cells: Cells, places: list[int], decimal: str | None) -> NDArray[np.float64]:
    if decimal not in (None, *OTHER_MARK):
        raise ValueError(f"--decimal takes '.' or ',', not {decimal!r}")
    frame = cells.frame
    texts = {
        place: as_text(frame[place]).str.lower().replace(TRUTH)
        for place in places
        if frame[place].dtype.kind not in "biuf"
    }
    mark = _decimal_mark(cells, texts, decimal)
    X = np.empty((len(frame), len(places)))
    for j, place in enumerate(places):
        column = frame[place]
        X[:, j] = (
            parse(texts[place], mark) if place in texts else column.to_numpy(float, na_value=np.nan)
        )
    for i, j in np.argwhere(~np.isfinite(X))[:1]:
        fault = "missing" if np.isnan(X[i, j]) else "infinite"
        raise ValueError(f"{cells.cell(frame.index[i], places[j])} is {fault}")
    return X


def _decimal_mark(cells: Cells, texts: dict[int, "pd.Series[str]"], given: str | None) -> str:
    """Also checks that every cell is a number."""
    # The first cell that only one mark can read, and the first that each reads in its own way.
    only: dict[str, str] = {}
    either: dict[str, str] = {}
    for place, text in texts.items():
        fits = {mark: text.str.fullmatch(pattern(mark)) for mark in OTHER_MARK}

        def first(chosen: Any, place: int = place) -> list[str]:
            column = cells.frame[place]
            return [
                f"{cells.cell(row, place)} has {column[row]!r}" for row in column.index[chosen][:1]
            ]

        bad = ~(fits["."] | fits[","])
        for row in text.index[bad][:1]:
            fault = f"{first(bad)[0]}, which is not a number"
            if text[row] in MISSING:
                fault = f"{cells.cell(row, place)} is missing"
            raise ValueError(
                f"{fault} ({bad.sum():,} of that column's {len(bad):,} cells are not numbers). "
                f"Mend the file, or leave the column out with --ignore {place + 1}"
            )
        for mark, other in OTHER_MARK.items():
            for found in first(fits[mark] & ~fits[other]):
                only.setdefault(mark, found)
            for found in first(fits[other] & text.str.contains(mark, regex=False)):
                either.setdefault(mark, found)

    if given is not None and OTHER_MARK[given] in only:
        raise ValueError(f"{only[OTHER_MARK[given]]}, which is not a number with --decimal {given}")
    if len(only) == 2:
        raise ValueError(f"it mixes decimal marks: {only['.']}, but {only[',']}")
    if given or only:
        return given or next(iter(only))
    if doubt := either.get(",") or (cells.delimiter == ";" and either.get(".")):
        raise ValueError(
            f"{doubt}, which may be decimals or thousands; give --decimal . or --decimal ,"
        )
    return "."
