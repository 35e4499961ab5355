"""Draws a trained network's partition in partition.png, and two charts in charts.png."""

import matplotlib.pyplot as plt

import shatterlab as sl

X, y = sl.random_dataset(d=2, n=100)
result = sl.train(X, y, width=[30, 1000], standardize=True, lr=0.01)

figure, axes = plt.subplots(1, 2, figsize=(11, 6.3), layout="constrained")
for ax, network, accuracy in zip(axes, result.networks, result.accuracy, strict=True):
    sl.plots.partition(network, X, y, ax)
    ax.set_title(f"width {network.width} fits {accuracy:.0%} of 100 random labels")
figure.savefig("partition.png", dpi=100)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4.2), layout="constrained")
sl.plots.occupancy(sl.collisions(result.networks[0], X), left)
sl.plots.estimates(sl.verify([2, 2, 3], [100, 200, 100], 100, repeats=4), right)
figure.savefig("charts.png", dpi=100)
