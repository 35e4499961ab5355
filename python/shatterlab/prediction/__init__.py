"""A network's accuracy, from its weights alone (Unterthiner et al., arXiv 2002.11448)."""

from shatterlab.prediction.features import weight_features
from shatterlab.prediction.predictor import AccuracyPredictor

__all__ = ["AccuracyPredictor", "weight_features"]
