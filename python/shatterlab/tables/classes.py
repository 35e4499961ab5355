"""The label column as classes."""

import unicodedata

import numpy as np

from shatterlab._arrays import Array
from shatterlab.tables.cells import Cells
from shatterlab.tables.features import MISSING, TRUTH, as_text, parse

SHOWN_CLASSES = 6
# These may name a class, as in "none" and "severe", or "+" and "-".
MAYBE_CLASSES = ("none", "-", "null")


def read_classes(cells: Cells, place: int, positive: str | None, multiclass: bool) -> Array:
    # An accent can be typed as one character or two, and the class is the same.
    text = as_text(cells.frame[place]).str.normalize("NFC")
    lower = text.str.lower()
    missing = lower.isin(MISSING) & ~(lower.isin(MAYBE_CLASSES) & (text.nunique() <= 2))
    for row in text.index[missing][:1]:
        raise ValueError(f"{cells.cell(row, place)}: the label is missing ({text[row]!r})")

    y: Array = text.to_numpy(object)
    if lower.isin(TRUTH).all():
        y = (lower == "true").to_numpy(bool)
    elif text.str.fullmatch(r"[-+−]?[0-9]{1,15}([.,][0-9]+)?([eE][-+]?[0-9]{1,2})?").all():
        y = parse(text.str.replace(",", "."), ".")
        y = y.astype(np.int64) if (y % 1 == 0).all() and np.abs(y).max() < 2**53 else y

    values, firsts, counts = np.unique(y, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    listed = ", ".join(
        f"{values.item(i)!r} ({counts[i]:,} from row {text.index[firsts[i]]})"
        for i in order[:SHOWN_CLASSES]
    ) + ", …" * (len(values) > SHOWN_CLASSES)
    if positive is not None:
        positive = unicodedata.normalize("NFC", positive)
        chosen = y[(text == positive).to_numpy(bool) | (y.astype(str) == positive)]
        if len(chosen) == 0:
            raise ValueError(f"--positive is {positive!r}, but {cells.column(place)} has {listed}")
        return np.where(y == chosen[0], 1, 0)
    if len(values) > 2 and not multiclass:
        raise ValueError(
            f"{cells.column(place)} has {len(values):,} classes, not two: {listed}. "
            "To set one against the rest, give --positive; a zoo also takes --classes all"
        )
    return y
