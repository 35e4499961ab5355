"""Numbers that describe a network's weights, from whatever holds them."""

from shatterlab.weights.layers import IgnoredWeightsWarning
from shatterlab.weights.order import LayerOrderWarning
from shatterlab.weights.statistics import weight_statistics

__all__ = ["IgnoredWeightsWarning", "LayerOrderWarning", "weight_statistics"]
