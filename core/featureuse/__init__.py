"""Does this model use this feature? See docs/api.md for the public interface."""

from importlib import import_module
from typing import TYPE_CHECKING

from featureuse._base.errors import AuditWarning, InputError

__version__ = "0.1.0"
__all__ = [
    "AuditResult",
    "AuditWarning",
    "InputError",
    "Study",
    "assess",
    "audit",
    "forecast",
    "plan",
    "predict",
    "saliency",
    "scan",
    "score",
]

if TYPE_CHECKING:
    from featureuse.api.assessing import assess
    from featureuse.api.auditing import AuditResult, audit
    from featureuse.api.forecasting import forecast
    from featureuse.api.saliency import saliency
    from featureuse.api.scanning import scan
    from featureuse.api.study import Study
    from featureuse.evaluation.planning import plan
    from featureuse.features.folder import score
    from featureuse.models.request import predict
else:  # each loads on first use, so that importing one module does not import the whole engine
    _HOMES = {"AuditResult": "api.auditing", "audit": "api.auditing", "saliency": "api.saliency"}
    _HOMES |= {"scan": "api.scanning", "Study": "api.study", "score": "features.folder", "predict": "models.request"}
    _HOMES |= {"assess": "api.assessing", "forecast": "api.forecasting", "plan": "evaluation.planning"}

    def __getattr__(name: str) -> object:
        if name in ("adversarial", "training"):
            return import_module(f"{__name__}.{name}")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*globals(), *_HOMES]
