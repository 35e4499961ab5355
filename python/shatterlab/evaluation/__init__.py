"""How well accuracy is predicted from weights, on networks that no fit has seen."""

from shatterlab.evaluation.findings import Evaluation
from shatterlab.evaluation.run import evaluate

__all__ = ["Evaluation", "evaluate"]
