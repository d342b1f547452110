"""Every failure of this package, and the class that decides what to do about one of Azure's.

ArmError            message, fix, resource, field, transient
  AzureError        Azure said no: status, code, details, request_id, kind
  Unreachable       no answer
  SignInError       Entra or the credential's own files said no
    NoCredential    there is nothing to sign in with
  Refused           found by reading, before any write
    NotOurs, ImmutableChange, MissingReference, Vanished
"""

import html
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from azkube.arm import advice, governance
from azkube.arm.ids import ResourceId
from azkube.arm.resource import FieldChange, Json, Resource


class ErrorClass(Enum):
    NOT_FOUND = "not-found"
    THROTTLED = "throttled"
    TRANSIENT = "transient"
    """A collision, replication lag or a fault of the server: the same request will work."""
    IN_USE = "in-use"
    """A deletion that must wait for whatever uses the resource to go."""
    STALE = "stale"
    """A condition on the ETag failed: read again."""
    TOKEN = "token"
    FORBIDDEN = "forbidden"
    QUOTA = "quota"
    CAPACITY = "capacity"
    PERMANENT = "permanent"


@dataclass(frozen=True)
class Alteration:
    parameter: str
    refused: str
    sent: str
    """What the request had for the parameter, as JSON with no secret. Empty if it had nothing."""


class ArmError(Exception):
    """`transient` is True if trying again later may work with nothing changed."""

    def __init__(self, message: str, *, fix: str = "", transient: bool = False) -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.transient = transient
        self.retried = False
        """True once this package has given up on a transient error."""
        self.resource: Resource | None = None
        self.id: ResourceId | None = None
        """The resource concerned. Set even where `resource` is not, as for one that was dropped."""
        self.action = ""
        """What was being done to it: read, create, update, replace or delete."""

    def __str__(self) -> str:
        return self.message

    @property
    def field(self) -> str:
        """The manifest field behind the failure, if one is known."""
        return self.resource.field if self.resource else ""


class Unreachable(ArmError):
    def __init__(self, message: str) -> None:
        fix = "check the network, HTTPS_PROXY and the cloud's name, then run the command again"
        super().__init__(message, fix=fix, transient=True)


class SignInError(ArmError):
    pass


class NoCredential(SignInError):
    pass


class Refused(ArmError):
    """`others` holds the further refusals that the same reading found."""

    def __init__(self, resource: Resource, message: str, fix: str) -> None:
        super().__init__(message, fix=fix)
        self.resource = resource
        self.id = resource.id
        self.others: list[Refused] = []


class NotOurs(Refused):
    def __init__(self, resource: Resource, *, adoptable: bool) -> None:
        self.adoptable = adoptable
        if adoptable:
            cause = "belongs to another cluster of the same name"
            fix = "choose another name or resource group, or take that cluster over with --adopt"
        else:
            cause = "already exists and was not made for this cluster"
            fix = "choose another name or resource group, or remove it if it is not needed"
        super().__init__(resource, f"{resource.id} {cause}", fix)


class ImmutableChange(Refused):
    def __init__(self, resource: Resource, changes: Sequence[FieldChange]) -> None:
        self.changes = tuple(changes)
        listed = "; ".join(
            f"{c.path} from {json.dumps(c.before)} to {json.dumps(c.after)}" for c in changes
        )
        super().__init__(
            resource,
            f"Azure cannot change this on {resource.id.label} once it exists: {listed}",
            "put the old value back, or create a new resource under another name",
        )

    @property
    def field(self) -> str:
        path = re.sub(r"\[.*?\]", "", self.changes[0].path)
        return self.resource.field_behind(path) if self.resource else ""


class MissingReference(Refused):
    def __init__(self, resource: Resource) -> None:
        super().__init__(
            resource, f"{resource.id} does not exist", "create it, or name one that exists"
        )


class Vanished(Refused):
    def __init__(self, resource: Resource) -> None:
        super().__init__(
            resource, f"{resource.id} was deleted outside azkube", "replace what it belonged to"
        )


class AzureError(ArmError):
    """Azure's refusal of a request, or the failure of an operation (whose status is 200)."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        target: str = "",
        details: Sequence[Json] = (),
        request_id: str = "",
        retry_after: float | None = None,
    ) -> None:
        self.kind = classify(status, code, message)
        if code == "ResourceGroupDeletionBlocked" and _will_pass(details):
            self.kind = ErrorClass.TRANSIENT
        retried = (ErrorClass.THROTTLED, ErrorClass.TRANSIENT, ErrorClass.STALE)
        fix = advice.fix_for(code, self.kind.value, message, _detail_lines(list(details)))
        # Even a new token can run out before it arrives, as when the computer sleeps.
        transient = self.kind in retried or code == "ExpiredAuthenticationToken"
        super().__init__(message, fix=fix, transient=transient)
        self.status = status
        self.code = code
        self.target = target
        self.details = list(details)
        self.request_id = request_id
        self.retry_after = retry_after
        self.altered: Alteration | None = None
        """Set if what Azure refused is a value that the request did not hold."""

    @classmethod
    def from_reply(cls, status: int, headers: Mapping[str, str], body: Any) -> "AzureError":
        """Read any of the shapes in use: wrapped, unwrapped, Entra's, HTML or nothing."""
        request_id = headers.get("x-ms-request-id") or headers.get("x-ms-correlation-request-id")
        error = body.get("error") or body if isinstance(body, dict) else {"message": _text(body)}
        if not isinstance(error, dict):
            error = {"code": error, "message": body.get("error_description")}
        details = error.get("details")
        details = [*(details if isinstance(details, list) else ()), *governance.violations(error)]
        return cls(
            status,
            str(error.get("code") or ""),
            str(error.get("message") or f"Azure gave no reason (HTTP {status})"),
            target=str(error.get("target") or ""),
            details=details,
            request_id=request_id or "",
            retry_after=retry_after(headers),
        )

    def conceal(self, secrets: Sequence[str]) -> None:
        """Azure quotes a value that it refuses, which may be a secret."""
        details = json.dumps(self.details)
        for secret in secrets:
            self.message = self.message.replace(secret, "(secret)")
            details = details.replace(json.dumps(secret)[1:-1], "(secret)")
        self.args, self.details = (self.message,), json.loads(details)

    def __str__(self) -> str:
        """Azure's whole code and message, with every detail."""
        head = f"{self.code or f'HTTP {self.status}'}: {self.message}"
        return "\n".join([head, *_detail_lines(self.details)])

    @property
    def field(self) -> str:
        if self.resource is None:
            return ""
        # Azure names a field by the end of its path, in `target` or in the message.
        hints = advice.field_words(self.code, self.kind.value)
        for said in (self.target, hints, self.message):
            words = set(re.findall(r"\w+", said.lower()))
            named = [p for p in self.resource.fields if p.rpartition(".")[2].lower() in words]
            if named:
                best = max(named, key=lambda path: len(words & set(path.lower().split("."))))
                return self.resource.fields[best]
        return self.resource.field


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that Azure asks for, in seconds."""
    value = headers.get("retry-after", "").strip()
    return float(value) if re.fullmatch(r"\d+(\.\d+)?", value) else None


def classify(status: int, code: str, message: str) -> ErrorClass:
    """The code alone does not tell: OperationNotAllowed has four meanings."""
    said = message.lower()
    if code in _BY_CODE:
        return _BY_CODE[code]
    if status == 429 or code.endswith("Throttled"):
        return ErrorClass.THROTTLED
    if code == "OperationNotAllowed" and "quota" in said:
        return ErrorClass.QUOTA
    if code == "OperationNotAllowed" and "in progress" in said:
        return ErrorClass.TRANSIENT
    if code == "Conflict" and "another operation is pending" in said:
        return ErrorClass.TRANSIENT
    if code.startswith("InUse") or code.endswith("InUse") or "since it is in use" in said:
        return ErrorClass.IN_USE
    if status == 404:
        # A proxy's or gateway's page says nothing about the resource, so it is never "gone".
        return ErrorClass.NOT_FOUND if code else ErrorClass.TRANSIENT
    if status == 408 or (status >= 500 and status != 501):
        return ErrorClass.TRANSIENT
    return _BY_STATUS.get(status, ErrorClass.PERMANENT)


def _will_pass(details: Sequence[Json]) -> bool:
    """Whether all these causes are transient. A message may hold its provider's whole answer."""
    codes = re.findall(r'"code":\s*"(\w+)"', json.dumps(list(details)).replace('\\"', '"'))
    return {_BY_CODE.get(code) for code in codes} == {ErrorClass.TRANSIENT}


_BY_STATUS = {401: ErrorClass.TOKEN, 403: ErrorClass.FORBIDDEN, 412: ErrorClass.STALE}
_CODES = {
    ErrorClass.TRANSIENT: """RetryableError AnotherOperationInProgress PrincipalNotFound
        ReferencedResourceNotProvisioned NicReservedForAnotherVm OperationPreempted Canceled
        CanceledAndSupersededDueToAnotherOperation InternalServerError InternalOperationError
        InternalExecutionError NetworkingInternalOperationError""",
    ErrorClass.IN_USE: "PublicIPAddressCannotBeDeleted CannotDeleteResource",
    ErrorClass.STALE: "PreconditionFailed EtagMismatch",
    ErrorClass.QUOTA: "QuotaExceeded PublicIPCountLimitReached ResourceQuotaExceeded",
    ErrorClass.CAPACITY: """SkuNotAvailable AllocationFailed ZonalAllocationFailed
        OverconstrainedAllocationRequest OverconstrainedZonalAllocationRequest""",
    ErrorClass.PERMANENT: """DnsRecordInUse InvalidResourceType RequestDisallowedByPolicy
        SubscriptionNotFound NoRegisteredProviderFound InvalidResourceNamespace invalid_client""",
}
_BY_CODE = {code: kind for kind, codes in _CODES.items() for code in codes.split()}


def _text(page: object) -> str:
    """The words of an HTML error page."""
    visible = re.sub(r"(?is)<(style|script)\b.*?</\1>|<[^>]*>", " ", str(page or "")[:20_000])
    return " ".join(html.unescape(visible).split())


def _detail_lines(details: object) -> list[str]:
    lines = []
    for detail in details if isinstance(details, list) else ():
        if isinstance(detail, dict):
            said = ": ".join(str(detail[key]) for key in ("code", "message") if detail.get(key))
            lines += [said, *_detail_lines(detail.get("details"))]
    return [line for line in lines if line]
