"""The paper's tables and figures beside our measurements, and tests of its theory."""

from shatterlab.reproduction.findings import Reproduction
from shatterlab.reproduction.run import reproduce

__all__ = ["Reproduction", "reproduce"]
