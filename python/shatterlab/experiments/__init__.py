"""Experiments that set the theory beside trained networks."""

from shatterlab.experiments.verification import verify

__all__ = ["verify"]
