"""`create`: generate a manifest, from a flavor or a template, and apply it."""

import copy
from dataclasses import replace

from azkube.api.errors import UserError, UserErrors
from azkube.api.paths import dig
from azkube.manifest.flavors.settings import NAMESPACE
from azkube.operations.account import Account
from azkube.operations.addons import control_plane_of
from azkube.operations.apply import Applied, apply
from azkube.operations.audience import Audience
from azkube.operations.choices import Choices
from azkube.operations.decoration import decorated
from azkube.operations.generate import (
    FALLBACK_VERSION,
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
from azkube.operations.templates import cluster_in, read_template, template_objects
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
    "additionalTags": "--tags",
}


async def create(
    target: Target,
    audience: Audience,
    choices: Choices,
    wishes: Wishes,
    timeout: float | None,
    template: str | None = None,
    least_nodes: int = 0,
) -> Applied:
    names_vnet = choices.vnet_name is not None
    choices, account = resolved(choices, target)
    sources = [] if template is None else await read_template(template)
    cluster = Key("Cluster", NAMESPACE, choices.name)
    if template is None:
        await _require_account(target, account)
    else:
        # Any version will do to learn which cluster this is.
        draft = replace(choices, version=choices.version or FALLBACK_VERSION)
        cluster = cluster_in(template_objects(sources, draft, account, target.variables)[1], draft)
    needs_version = template is None or any("KUBERNETES_VERSION" in each.text for each in sources)
    async with open_session(target, audience) as session:
        await session.lock([cluster], "create")
        # A newer image must not turn the same command into an upgrade.
        plane = control_plane_of(cluster, session.bodies) if cluster in session.bodies else None
        plane = plane or session.bodies.get(cluster._replace(kind="AzureManagedControlPlane"))
        version = choices.version or dig(plane, "spec", "version")
        if version is None and needs_version:
            version = await newest_version(target, account, choices.flavor)
            kind = "that AKS offers" if choices.flavor == "aks" else "with an image"
            audience.note(f"Kubernetes {version} is the newest {kind} in {account.location}")
        choices = replace(choices, version=version)
        if choices.vnet_name and not names_vnet and cluster in session.bodies:
            choices = replace(choices, vnet_name=_stored_vnet(cluster, session) or None)
        written = None
        if template is None:
            items = flavor_objects(choices, account, target.variables)
        else:
            written, items = template_objects(sources, choices, account, target.variables)
        as_read = copy.deepcopy(items)
        if template is not None:
            items = decorated(items, choices)
        _respect_scaling(items, choices, session)
        _require_nodes(items, least_nodes)
        if plane and version != (stored := dig(plane, "spec", "version")):
            audience.note(f"the cluster is at {stored}; leave out --kubernetes-version to keep it")
        # Errors name the template's own lines for as long as it is as written.
        manifest = written if written and items == as_read else as_manifest(items)
        if choices.ssh_key and not (choices.ssh_from or template) and choices.flavor != "aks":
            audience.note("SSH is open only inside the cluster's network; --ssh-from opens it")
        try:
            return await apply(session, manifest, wishes, timeout)
        except UserError as error:
            _blame_flags(error)
            raise


def _stored_vnet(cluster: Key, session: Session) -> str | None:
    """A variable that was set for some other cluster must not rename this one's network."""
    azure = session.bodies.get(cluster._replace(kind="AzureCluster"))
    aks = session.bodies.get(cluster._replace(kind="AzureManagedControlPlane"))
    name: str | None = dig(azure, "spec", "networkSpec", "vnet", "name")
    return name or dig(aks, "spec", "virtualNetwork", "name")


def _require_nodes(items: list[Json], least: int) -> None:
    if least and not any(dig(item, "spec", "topology") for item in items):
        counts = (dig(item, "spec", "replicas") for item in items)
        if (total := sum(count for count in counts if isinstance(count, int))) < least:
            raise UserError(
                f"--wait-for-nodes {least} could never end",
                cause=f"the cluster is to have {total}",
                fix="leave it out: azkube waits for every node",
            )


def _respect_scaling(items: list[Json], choices: Choices, session: Session) -> None:
    """A default never undoes `scale`, and a count that the person gave does not do so unsaid."""
    for item in items:
        namespace = dig(item, "metadata", "namespace") or NAMESPACE
        key = Key(item["kind"], namespace, dig(item, "metadata", "name"))
        before = _counted(key, session.bodies.get(key) or {})
        for (name, is_plane), part in _counted(key, item).items():
            stored = before.get((name, is_plane), {}).get("replicas")
            if stored in (None, part.get("replicas")):
                continue
            if is_plane:
                given, flag = choices.control_plane_count, "--control-plane-machine-count"
            else:
                given, flag = choices.node_count, "--node-machine-count"
            if given is None:
                part["replicas"] = stored
            else:
                session.audience.note(
                    f"{name} is scaled to {stored}, and would go to {given}; "
                    f"leave out {flag} to keep it"
                )


def _counted(key: Key, body: Json) -> dict[tuple[str, bool], Json]:
    """The parts that may hold `replicas`, by name and by whether they are a control plane."""
    parts = {(str(key), key.kind == PLANE): body.get("spec")}
    topology = dig(body, "spec", "topology")
    parts[f"the control plane of {key}", True] = dig(topology, "controlPlane")
    for kind in ("machineDeployments", "machinePools"):
        for group in dig(topology, "workers", kind) or ():
            parts[f"{dig(group, 'name')} in the {kind} of {key}", False] = group
    return {name: part for name, part in parts.items() if isinstance(part, dict)}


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
