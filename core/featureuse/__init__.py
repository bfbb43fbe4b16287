"""Does this model use this feature? See docs/api.md for the public interface."""

from featureuse._base.errors import AuditWarning, InputError
from featureuse.features.folder import score
from featureuse.models.api import predict
from featureuse.usage.audit import audit
from featureuse.usage.result import AuditResult

__version__ = "0.1.0"
__all__ = ["AuditResult", "AuditWarning", "InputError", "audit", "predict", "score"]
