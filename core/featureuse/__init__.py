"""Does this model use this feature? See docs/api.md for the public interface."""

from importlib import import_module
from types import ModuleType

from featureuse._base.errors import AuditWarning, InputError
from featureuse.api.auditing import AuditResult, audit
from featureuse.api.saliency import saliency
from featureuse.api.scanning import scan
from featureuse.api.study import Study
from featureuse.features.folder import score
from featureuse.models.request import predict

__version__ = "0.1.0"
__all__ = ["AuditResult", "AuditWarning", "InputError", "Study", "audit", "predict", "saliency", "scan", "score"]


def __getattr__(name: str) -> ModuleType:
    """These two load on first use, since `training` imports torch."""
    if name in ("adversarial", "training"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
