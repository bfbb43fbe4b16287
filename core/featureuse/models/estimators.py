"""Scores from scikit-learn estimators."""

from collections.abc import Callable
from typing import Any


def scorer_of(model: Any) -> Callable[[Any], Any]:
    """The method with the finest scores: predicted classes would tie nearly every row."""
    methods = [getattr(model, name, None) for name in ("predict_proba", "decision_function", "predict")]
    return next(filter(None, methods), model)


def classes_of(model: Any, outputs: int) -> list[str]:
    """One output for two classes is the score of the second."""
    classes = [str(name) for name in getattr(model, "classes_", [])]
    return classes[-outputs:] if len(classes) in (outputs, 2) else []
