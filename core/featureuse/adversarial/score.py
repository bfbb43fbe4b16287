"""The resemblance score ℜ. Nothing here imports torch."""

import numpy as np
from numpy.typing import ArrayLike

from featureuse._base.arrays import Floats, Ints
from featureuse._base.errors import InputError


def resemblance_score(original: ArrayLike, adversarial: ArrayLike, smoothing: float = 0.01) -> float:
    """How much a model that was trained on adversarial examples behaves like the original, on clean images.

    Args:
        original: The original model's confusion matrix, with a row per true class, as counts or shares.
        adversarial: That of the model which was trained on the examples.
        smoothing: Added to the original's shares, so that an empty cell does not decide the score.

    Returns:
        ℜ. Above 0, the examples resemble their target class. The ceiling is about C ln C, so scores for different
        numbers of classes cannot be compared.

    Example:
        >>> round(featureuse.adversarial.resemblance_score([[10, 0], [0, 10]], [[0, 10], [10, 0]]), 2)
        -7.86
    """
    first, second = _shares(original, "original"), _shares(adversarial, "adversarial")
    if first.shape != second.shape:
        raise InputError(f"The matrices have {len(first)} and {len(second)} classes. Give both for the same classes.")
    if not 0 <= smoothing < np.inf:
        raise InputError(f"The smoothing is {smoothing}, but must be 0 or more. Use 0.01.")
    classes, seen = len(first), second > 0
    with np.errstate(divide="ignore"):
        return float((second[seen] * np.log(classes * (first[seen] + smoothing) / (1 + classes * smoothing))).sum())


def _shares(matrix: ArrayLike, name: str) -> Floats:
    try:
        counts = np.asarray(matrix, float)
    except (TypeError, ValueError):
        counts = np.empty(0)
    if counts.ndim != 2 or not 2 <= len(counts) == counts.shape[1]:
        raise InputError(f"The {name} confusion matrix must be a square table of numbers, for two classes or more.")
    if not (np.isfinite(counts).all() and (counts >= 0).all() and counts.sum(axis=1).all()):
        raise InputError(
            f"The {name} confusion matrix has an empty row, or a negative or missing count. Test every class."
        )
    return counts / counts.sum(axis=1, keepdims=True)


def confusion(truth: Ints, predicted: Ints, classes: int) -> Floats:
    return np.bincount(truth * classes + predicted, minlength=classes**2).reshape(classes, classes).astype(float)


def balanced_accuracy(matrix: Floats) -> float:
    return float(np.mean(np.diag(matrix) / matrix.sum(axis=1)))


def chance(original: Floats) -> float:
    return resemblance_score(original, np.ones_like(original))


def ceiling(classes: int) -> float:
    """Of two perfect models."""
    return resemblance_score(np.eye(classes), np.eye(classes))


def lucky_accuracy(matrix: Floats) -> float:
    """The balanced accuracy that a model which names each class as often, but blindly, stays under 95% of the time."""
    sizes, named = matrix.sum(axis=1), matrix.sum(axis=0) / matrix.sum()
    spread, half_an_image = np.sqrt((named * (1 - named) / sizes).sum()), 0.5 / sizes.min()
    return float((1 + 1.645 * spread + half_an_image) / len(matrix))


def in_words(score: float, accuracy: float, lucky: float) -> str:
    """`accuracy` is F_A's balanced accuracy, and `lucky` what luck alone can give."""
    return "resembling the target class" if score > 0 else "adversarial" if accuracy <= lucky else "partly resembling"
