"""Training many d-width-1 networks in one native call."""

from shatterlab.training.data import epoch_order, random_dataset
from shatterlab.training.result import TrainResult
from shatterlab.training.run import train

__all__ = ["TrainResult", "epoch_order", "random_dataset", "train"]
