"""What an API server's refusal means, in words that say what to do and quote no secret."""

import re
from typing import NamedTuple

from azkube.api.errors import TransientError
from azkube.kube.errors import Conflict, Gone, NotFound, NotServed, Refused
from azkube.kube.wire import Json

_LONGEST_MESSAGE = 2000
# Only where it stands by itself is it the server's own: a webhook's message can quote anything.
_NO_RIGHT = re.compile(r'is forbidden: User ".*" cannot \w+ resource')


class Call(NamedTuple):
    verb: str
    """As RBAC names it."""
    api_version: str
    plural: str
    namespace: str | None = None
    name: str | None = None
    subresource: str | None = None

    @property
    def resource(self) -> str:
        group = self.api_version.rpartition("/")[0]
        whole = f"{self.plural}.{group}" if group else self.plural
        return f"{whole}/{self.subresource}" if self.subresource else whole

    def __str__(self) -> str:
        name = f" {self.name}" if self.name else ""
        place = f" in namespace {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource}{name}{place}"


def failure(server: str, call: Call, code: int, status: Json, wait: str = "") -> Exception:
    """`status` is the reply's Status object, or empty if it had none."""
    message = _message(call, code, status)
    details = status.get("details") or {}
    what = f"Kubernetes refused to {call}"
    if code == 404 and details.get("kind") == "namespaces" and call.plural != "namespaces":
        fix = f"run `kubectl create namespace {call.namespace}`"
        return Refused(what, cause=message, fix=fix, reason="NoSuchNamespace")
    if code == 404 and details.get("name"):
        return NotFound(f"cannot {call}: {message}")
    if code == 404:
        return NotServed(
            f"{server} does not serve {call.plural} in {call.api_version}",
            cause="their CustomResourceDefinition is not installed, or lacks that version",
            fix="check that this is the right cluster, and run `azkube install` on it",
            reason="NotInstalled",
        )
    if code == 409:
        return Conflict(f"cannot {call}: {message}")
    if code == 410 or "Too large resource version" in message:  # As after a restore of etcd.
        return Gone(f"cannot {call}: {message}")
    if code == 401:
        return Refused(
            f"{server} does not accept the credential",
            cause="401: it has expired, or is for another cluster",
            fix="sign in again or fetch a new kubeconfig, until `kubectl auth whoami` works",
            reason="Unauthorized",
        )
    if code == 403 and _NO_RIGHT.search(message):
        scope = f"in namespace {call.namespace}" if call.namespace else "in all namespaces"
        fix = f"have an administrator grant `{call.verb}` on {call.resource} {scope}"
        return Refused(what, cause=message, fix=fix, reason="Forbidden")
    if code == 413 or "request is too large" in message or "annotations: Too long" in message:
        fix = "make it smaller: Kubernetes keeps 256 kB of annotations, and about 1 MB in all"
        return Refused(what, cause=message, fix=fix, reason="TooLarge")
    if code in (408, 429) or code >= 500:
        retry_after = float(wait) if wait.isdecimal() else None
        return TransientError(f"cannot {call}: {code} {message}", retry_after=retry_after)
    if not status:
        return Refused(
            f"{server} does not answer as a Kubernetes API server",
            cause=f"it answered {code} when asked to {call}",
            fix="check the server and proxy-url in the kubeconfig",
            reason="NotKubernetes",
        )
    is_denial = "denied the request" in message or "denied request" in message
    reason = "AdmissionDenied" if is_denial else "KubernetesRefused"
    return Refused(what, cause=message, fix="mend what the message names", reason=reason)


def _message(call: Call, code: int, status: Json) -> str:
    message = str(status.get("message") or "no reason was given")
    if call.plural == "secrets" and code in (400, 422, 500):
        # A decoder, a validator or a patch may quote the values.
        causes = (status.get("details") or {}).get("causes") or []
        fields = [f"{c['field']} ({c.get('reason')})" for c in causes if c.get("field")]
        webhook = re.search(
            r'(admission|failed calling) webhook "[^"]*"( denied the request)?', message
        )
        found = ", ".join(fields) or (webhook[0] if webhook else status.get("reason") or code)
        return f"{found}; the server's words are left out, since they may quote the Secret"
    return message[:_LONGEST_MESSAGE]
