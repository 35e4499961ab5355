"""Draws accuracy, regions and collisions against the epoch, in watching.png."""

import matplotlib.pyplot as plt
import numpy as np

import shatterlab as sl

X, y = sl.random_dataset(d=2, n=100)
result = sl.train(X, y, width=200, record_at=np.geomspace(1, 100_000, 41).round())
epochs, snapshots = result.history["epoch"], list(result.snapshots[0])

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(11, 3.2), layout="constrained")
sl.plots.history(result, left)
middle.semilogx(epochs, sl.count_regions(snapshots, box=(0, 1)))
middle.set(xlabel="epoch", ylabel="regions in the unit square")
right.semilogx(epochs, sl.collisions(snapshots, X).pair_rate)
right.set(xlabel="epoch", ylabel="share of pairs in one cell")
figure.savefig("watching.png", dpi=100)
print(result)
