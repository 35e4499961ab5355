"""Fits a predictor on a zoo, and ranks saved networks that it has not seen, without their data."""

import numpy as np

import shatterlab as sl

zoo = sl.make_zoo("digits", store="digits-zoo", count=1000, width=[8, 16])
predictor = sl.AccuracyPredictor(features=["statistics", "invariants"], trees=100).fit(zoo[8:])

files = [f"network-{i}.npz" for i in range(8)]
for i, file in enumerate(files):
    np.savez(file, **zoo.state_dict(i))
ranked = predictor.rank([*files, "missing.pt"])
print(ranked.drop(columns="why").assign(measured=zoo.table["test_accuracy"][:8]).to_string())
