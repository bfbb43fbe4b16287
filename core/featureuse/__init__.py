"""Does this model use this feature? See docs/api.md for the public interface."""

from importlib import import_module
from types import ModuleType

from featureuse._base.errors import AuditWarning, InputError
from featureuse.features.folder import score
from featureuse.models.api import predict
from featureuse.usage.audit import audit
from featureuse.usage.result import AuditResult

__version__ = "0.1.0"
__all__ = ["AuditResult", "AuditWarning", "InputError", "audit", "predict", "score"]


def __getattr__(name: str) -> ModuleType:
    """These two load on first use, since `training` imports torch."""
    if name in ("adversarial", "training"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
