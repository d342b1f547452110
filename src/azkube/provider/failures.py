"""Where Azure's errors become ours: with Azure's whole answer, the manifest field and a fix."""

import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from azkube.api.base import Object
from azkube.api.errors import TransientError, UserError, UserErrors
from azkube.arm.errors import (
    ArmError,
    AzureError,
    MissingReference,
    NotOurs,
    Refused,
    SignInError,
    Vanished,
)
from azkube.arm.scale_sets import SCALE_SET
from azkube.provider.desired.identities import IDENTITY_TYPE
from azkube.provider.desired.scope import Scope
from azkube.provider.work import stored_ledger

VM_GONE = "VMDeleted"
_ANOTHER_CLUSTER = "AnotherCluster"
_MISSING = ("InvalidResourceReference", "NotFound", "ParentResourceNotFound", "ResourceNotFound")


@contextmanager
def explained(scope: Scope, subject: Object) -> Iterator[None]:
    try:
        yield
    except ArmError as error:
        if error.transient or _awaits_the_network(error, scope, subject):
            raise TransientError(str(error)) from error
        others = error.others if isinstance(error, Refused) else []
        raise together(_explain(each, scope, subject) for each in (error, *others)) from error


def _awaits_the_network(error: ArmError, scope: Scope, subject: Object) -> bool:
    """Whether a machine misses something that its AzureCluster made, and so will put back."""
    if not isinstance(error, AzureError) or error.code not in _MISSING:
        return False
    if subject.ref == scope.azure_cluster.ref:
        return False
    named = f"{error.message} {error.id} ".lower()
    return any(
        re.search(rf"{re.escape(id.lower())}(?![\w-])", named)
        for id in stored_ledger(scope.azure_cluster).entries
        if id.type.lower().startswith("microsoft.network/")
    )


def together(errors: Iterable[UserError]) -> UserError:
    """One error for all, in which each fault is told once however many resources it stops."""
    distinct: dict[tuple[str, str], UserError] = {}
    for group in errors:
        for error in group.errors if isinstance(group, UserErrors) else (group,):
            where = "" if error.reason == _ANOTHER_CLUSTER else error.field or error.what
            distinct.setdefault((error.reason, where), error)
    found = list(distinct.values())
    return found[0] if len(found) == 1 else UserErrors(found)


def _explain(error: ArmError, scope: Scope, subject: Object) -> UserError:
    target = f"{error.action or 'create'} {error.id.label} for" if error.id else "work on"
    failure = UserError(
        f"cannot {target} {subject.ref}",
        cause=str(error),
        field=error.field,
        fix=error.fix,
        reason=type(error).__name__,
    )
    match error:
        case SignInError():
            reference = scope.spec.identity_ref
            failure.what = f"cannot sign in to Azure for {scope.azure_cluster.ref}"
            failure.field = f"AzureClusterIdentity/{reference.name if reference else ''} spec"
        case AzureError():
            _explain_answer(failure, error, scope)
        case NotOurs(adoptable=True):
            failure.what = f"another cluster named {scope.name} already exists in Azure"
            failure.state = "it is untouched"
            failure.reason = _ANOTHER_CLUSTER
        case MissingReference() if error.id and error.id.is_a(IDENTITY_TYPE):
            failure.what = f"the managed identity {error.id.name} does not exist"
            failure.fix = (
                "create it, or have azkube do so by placing it in the cluster's own resource "
                f"group: {scope.group.resource(IDENTITY_TYPE, error.id.name)}"
            )
            failure.reason = "UserAssignedIdentityMissing"
        case Vanished():
            failure.what = f"the virtual machine of {subject.ref} is gone"
            failure.reason = VM_GONE
    failure.args = (failure.what,)
    return failure


def _explain_answer(failure: UserError, error: AzureError, scope: Scope) -> None:
    failure.reason = error.code if error.code.isidentifier() else "AzureError"
    failure.reference = f"Azure request {error.request_id}" if error.request_id else ""
    failure.fix = failure.fix or "mend what Azure's message names, then run the same command again"
    if altered := error.altered:
        sent = f"{altered.parameter} {altered.sent}" if altered.sent else f"no {altered.parameter}"
        failure.cause += (
            f"\nazkube sent {sent}, and not '{altered.refused}'. The likely cause is an Azure "
            "Policy that modified the request on its way."
        )
        failure.fix = (
            f"find it with `az policy assignment list --disable-scope-strict-match --scope "
            f"{shlex.quote(scope.group)}`, and have its owner exempt the resource group "
            "(`az policy exemption create`)"
        )
        if altered.parameter == "identity" and error.id and error.id.is_a(SCALE_SET):
            failure.fix += "; or use orchestrationMode Uniform, which takes both kinds of identity"
    elif "Subscription" in error.code:
        failure.field = scope.field("subscriptionID")
    elif "ExtendedLocation" in error.code:
        failure.field = scope.field("extendedLocation")
    elif error.code in ("AuthorizationFailed", "InvalidAuthenticationTokenTenant"):
        failure.field = failure.field or scope.field("identityRef")
