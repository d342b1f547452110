"""`create`: generate a flavor's manifest and apply it."""

from dataclasses import replace

from azkube.api.errors import UserError, UserErrors
from azkube.api.paths import dig
from azkube.manifest.flavors.settings import NAMESPACE
from azkube.operations.account import Account
from azkube.operations.addons import control_plane_of
from azkube.operations.apply import Applied, apply
from azkube.operations.audience import Audience
from azkube.operations.choices import Choices
from azkube.operations.generate import (
    GENERATED,
    NO_ID,
    as_manifest,
    flavor_objects,
    newest_version,
    resolved,
)
from azkube.operations.groups import PLANE
from azkube.operations.session import Session, open_session
from azkube.operations.target import Target
from azkube.operations.wishes import Wishes
from azkube.store.protocol import Json, Key

# By the last step of the field that each one sets.
_FLAGS = {
    "location": "--location",
    "resourceGroup": "--resource-group",
    "resourceGroupName": "--resource-group",
    "subscriptionID": "--subscription",
    "version": "--kubernetes-version",
    "sshPublicKey": "--ssh-key",
}


async def create(
    target: Target, audience: Audience, choices: Choices, wishes: Wishes, timeout: float | None
) -> Applied:
    choices, account = resolved(choices, target)
    await _require_account(target, account)
    async with open_session(target, audience) as session:
        cluster = Key("Cluster", NAMESPACE, choices.name)
        await session.lock([cluster], "create")
        # A newer image must not turn the same command into an upgrade.
        plane = control_plane_of(cluster, session.bodies) if cluster in session.bodies else None
        plane = plane or session.bodies.get(cluster._replace(kind="AzureManagedControlPlane"))
        version = choices.version or dig(plane, "spec", "version")
        if version is None:
            version = await newest_version(target, account, choices.flavor)
            kind = "that AKS offers" if choices.flavor == "aks" else "with an image"
            audience.note(f"Kubernetes {version} is the newest {kind} in {account.location}")
        items = flavor_objects(replace(choices, version=version), account, target.variables)
        _respect_scaling(items, choices, session)
        if plane and version != (stored := dig(plane, "spec", "version")):
            audience.note(f"the cluster is at {stored}; leave out --kubernetes-version to keep it")
        manifest = as_manifest(items)
        if choices.ssh_key and not choices.ssh_from and choices.flavor != "aks":
            audience.note("SSH is open only inside the cluster's network; --ssh-from opens it")
        try:
            return await apply(session, manifest, wishes, timeout)
        except UserError as error:
            _blame_flags(error)
            raise


def _respect_scaling(items: list[Json], choices: Choices, session: Session) -> None:
    """A default never undoes `scale`, and a count that the person gave does not do so unsaid."""
    for item in items:
        key = Key(item["kind"], NAMESPACE, item["metadata"]["name"])
        stored = dig(session.bodies.get(key), "spec", "replicas")
        if stored in (None, dig(item, "spec", "replicas")):
            continue
        if key.kind == PLANE:
            given, flag = choices.control_plane_count, "--control-plane-machine-count"
        else:
            given, flag = choices.node_count, "--node-machine-count"
        if given is None:
            item["spec"]["replicas"] = stored
        else:
            session.audience.note(
                f"{key} is scaled to {stored}, and would go to {given}; leave out {flag} to keep it"
            )


def _blame_flags(error: UserError) -> None:
    """A line of a manifest that the person never saw is no help to them; their flag is."""
    for part in error.errors if isinstance(error, UserErrors) else ():
        _blame_flags(part)
    if error.what.startswith(GENERATED):
        title = error.what.partition(": ")[2]
        flag = _FLAGS.get(error.field.rpartition(".")[2])
        error.what = f"{flag}: {title}" if flag else title


async def _require_account(target: Target, account: Account) -> None:
    # Having no credential is the likelier reason for having no subscription, so it is said first.
    async with target.access() as access:
        access.personal(account.subscription or NO_ID, account.cloud)
    if not account.subscription:
        raise UserError(
            "no Azure subscription is chosen",
            fix="give --subscription, set AZURE_SUBSCRIPTION_ID, or run `az login`",
        )
    if not account.tenant:
        raise UserError(
            f"the tenant of subscription {account.subscription} is not known",
            cause="`az login` has not listed this subscription",
            fix="check the id, give --tenant, or set AZURE_TENANT_ID",
        )
