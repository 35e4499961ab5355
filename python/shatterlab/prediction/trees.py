"""Boosted trees: grown by LightGBM, and kept as arrays, so that using them needs only NumPy."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from shatterlab._arrays import Array
from shatterlab._progress import Report

MAX_DEPTH, LEAST_RATE = 12, 0.03  # as in the paper
TOTAL_RATE = 30  # with few trees, the rate is this over their number
PATIENCE = 100  # trees
WALKS = 2**18  # of a row down a tree, at a time


@dataclass(frozen=True)
class Trees:
    """T trees of up to S splits. A child c < 0 is the leaf ~c, as in LightGBM."""

    feature: Array  # (T, S)
    threshold: Array  # (T, S); a value above it goes right
    children: Array  # (T, S, 2)
    value: Array  # (T, S + 1)
    booster: Any = None  # while it is at hand: it gives the same bits, sooner

    @classmethod
    def fit(
        cls,
        fitted: tuple[Array, Array],
        watched: tuple[Array, Array],
        *,
        trees: int,
        leaves: int,
        seed: int,
        report: Report | None,
        objective: str = "l2",
    ) -> Self:
        import lightgbm

        settings = {"objective": objective, "num_leaves": leaves, "max_depth": MAX_DEPTH}
        settings |= {"learning_rate": float(np.clip(TOTAL_RATE / trees, LEAST_RATE, 0.3))}
        settings |= {"min_data_in_leaf": int(np.clip(len(fitted[1]) // 200, 2, 10))}
        settings |= {"feature_fraction": 0.5, "bagging_fraction": 0.8, "bagging_freq": 1}
        settings |= {"seed": seed % 2**31, "deterministic": True, "force_col_wise": True}
        callbacks: list[Any] = [lightgbm.early_stopping(PATIENCE, verbose=False)]
        if report:
            callbacks.append(lambda step: report(step.iteration))
        booster = lightgbm.train(
            settings | {"verbosity": -1},
            lightgbm.Dataset(*fitted),
            trees,
            [lightgbm.Dataset(*watched)],
            callbacks=callbacks,
        )
        return cls.of(booster)

    @classmethod
    def of(cls, booster: Any) -> Self:
        text = booster.model_to_string()

        def field(name: str, dtype: str, blank: int = 0) -> Array:
            rows = [line.split() for line in re.findall(rf"^{name}=(.*)$", text, re.MULTILINE)]
            length = max(1 + (name == "leaf_value"), *map(len, rows))
            return np.array([row + [blank] * (length - len(row)) for row in rows], dtype)

        children = np.stack([field(f"{side}_child", "int16", -1) for side in ("left", "right")], 2)
        splits = field("split_feature", "int32"), field("threshold", "float64")
        return cls(*splits, children, field("leaf_value", "float64"), booster)

    def arrays(self) -> dict[str, Array]:
        return {name: array for name, array in vars(self).items() if name != "booster"}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], features: int) -> Self:
        trees = cls(*(arrays[name] for name in ("feature", "threshold", "children", "value")))
        (count, splits), children = trees.feature.shape, trees.children
        shapes = [array.shape for array in (trees.threshold, children, trees.value)]
        if shapes != [(count, splits), (count, splits, 2), (count, splits + 1)]:
            raise ValueError("its trees' arrays do not match")
        # A walk ends, since a child comes after its parent.
        onward = (children < 0) | (children > np.arange(splits)[:, None])
        inside = (~splits <= children) & (children < splits)
        if not (onward & inside).all() or not np.isin(trees.feature, range(features)).all():
            raise ValueError("a tree points outside itself")
        return trees

    def predict(self, X: Array) -> Array:
        if self.booster is not None:
            return np.asarray(self.booster.predict(X, raw_score=True))
        step = max(1, WALKS // len(self.feature))
        return np.concatenate([self._walk(X[at : at + step]) for at in range(0, len(X), step)])

    def _walk(self, X: Array) -> Array:
        values = np.empty((len(X), len(self.feature)))
        row, tree = np.indices(values.shape).reshape(2, -1)
        node = np.zeros_like(row)
        while len(node):
            right = X[row, self.feature[tree, node]] > self.threshold[tree, node]
            node = self.children[tree, node, right.astype(int)]
            done = node < 0
            values[row[done], tree[done]] = self.value[tree[done], ~node[done]]
            row, tree, node = row[~done], tree[~done], node[~done]
        return values.cumsum(axis=1)[:, -1]  # in LightGBM's order
