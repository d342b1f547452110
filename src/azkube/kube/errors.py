"""How a call to a cluster's API fails: no answer, an answer to try again, or a refusal."""

from azkube.api.errors import TransientError, UserError

# Parts of an Unreachable's text, by which it is recognised in a stored condition.
UNREACHABLE = "is unreachable:"
NO_SUCH_NAME = "its name does not resolve"
NO_PROXY = "the proxy does not answer"
PROXY_SAID = "the proxy said"


class Unreachable(TransientError):
    """No answer came. That is normal until the first control-plane machine has booted."""


class Conflict(TransientError):
    """The object exists already, or has changed since it was read."""


class NotFound(TransientError):
    """What a write is aimed at is not there, or not yet."""


class OverBudget(TransientError):
    """A disruption budget cannot spare the pod just now."""


class Refused(UserError):
    """The server answered, and would give the same answer again."""


class NotServed(Refused):
    """The server knows no such kind: its CustomResourceDefinition is not installed."""


class Gone(TransientError):
    """The server no longer remembers the version from which a watch or a list would go on."""
