"""How a layer's hyperplanes cut up space and the points in it. Every sign is exact."""

from shatterlab.partition.measures import Collisions
from shatterlab.partition.points import collisions

__all__ = ["Collisions", "collisions"]
