"""`generate`: the manifest of a new cluster, from a flavor or from a template."""

from collections.abc import Mapping
from dataclasses import replace

from azkube.api.errors import TransientError, UserError
from azkube.api.paths import dig
from azkube.core.addon_versions import VERSIONS, chart_repository
from azkube.manifest.dump import dump
from azkube.manifest.flavors.catalog import flavor_named
from azkube.manifest.flavors.settings import Settings
from azkube.manifest.load import Manifest, Source, load, read_sources
from azkube.manifest.reader import read_documents
from azkube.operations.account import Account
from azkube.operations.addons import addons_for
from azkube.operations.audience import Audience
from azkube.operations.choices import Choices
from azkube.operations.decoration import decorated
from azkube.operations.staging import staged
from azkube.operations.target import Target
from azkube.operations.wishes import Wishes
from azkube.runtime.objects import key_of
from azkube.store.protocol import Json

DEFAULT_LOCATION = "eastus"
FALLBACK_VERSION = "v1.34.3"
NO_ID = "00000000-0000-0000-0000-000000000000"
GENERATED = "<generated>"


async def generate(
    target: Target, audience: Audience, choices: Choices, template: str | None, wishes: Wishes
) -> list[Json]:
    if template is not None:
        variables = {**target.variables, **choices.checked().as_variables()}
        manifest, items = filled(read_sources([template]), variables)
        items = decorated(items, choices)
    else:
        choices, account = resolved(choices, target)
        if not account.subscription:
            audience.note(
                f"no subscription is known, so the manifest says {NO_ID}, which only the sandbox "
                "takes; for Azure, run `az login` or give --subscription and --tenant"
            )
        version = choices.version or await _version_or_fallback(
            target, audience, account, choices.flavor
        )
        items = flavor_objects(replace(choices, version=version), account, target.variables)
        manifest = as_manifest(items)
        manifest.raise_problems()
    return items + (_addons(manifest, target, audience, wishes.cni) if wishes.addons else [])


def resolved(choices: Choices, target: Target) -> tuple[Choices, Account]:
    """The checked choices, and the account with those choices laid over its defaults."""
    flavor_named(choices.flavor or "default")
    account = target.account(choices.subscription)
    account = replace(account, tenant=choices.tenant or account.tenant)
    if choices.flavor == "aks" and (choices.control_plane_count or choices.control_plane_type):
        raise UserError(
            "an AKS cluster has no control-plane machines to choose",
            fix="leave out --control-plane-machine-count and --control-plane-machine-type",
        )
    choices = choices.completed_by(target.variables).checked()
    location = choices.location or account.location.replace(" ", "").lower() or DEFAULT_LOCATION
    return choices, replace(account, location=location)


def flavor_objects(choices: Choices, account: Account, variables: Mapping[str, str]) -> list[Json]:
    assert choices.version
    flavor = flavor_named(choices.flavor or "default")
    settings = Settings(
        name=choices.name,
        resource_group=choices.resource_group or choices.name,
        location=account.location,
        cloud=account.cloud,
        subscription=account.subscription or NO_ID,
        tenant=account.tenant or NO_ID,
        client=account.client or NO_ID,
        version=choices.version,
        control_plane_count=int(choices.control_plane_count or 1),
        control_plane_type=choices.control_plane_type or flavor.control_plane_type,
        node_count=2 if choices.node_count is None else int(choices.node_count),
        node_type=choices.node_type or flavor.node_type,
        ssh_key=choices.ssh_key or "",
        ssh_from=tuple(choices.ssh_from or ()),
        variables=variables,
        vnet_name=choices.vnet_name,
        ephemeral_disks=choices.ephemeral_disks,
        windows=choices.windows,
    )
    return decorated(flavor(settings), choices)


def as_manifest(items: list[Json]) -> Manifest:
    """Read back as any file is, so that `create` is exactly `generate` and `apply`."""
    return load([Source(GENERATED, dump(items))], {})


async def newest_version(target: Target, account: Account, flavor: str | None) -> str:
    """The newest that has a node image in the location, and pinned add-ons; or AKS's newest."""
    from azkube.provider import images
    from azkube.provider.aks.newest import newest_aks_version

    async with target.access() as access:
        azure = access.personal(account.subscription or NO_ID, account.cloud)
        if flavor == "aks":
            return await newest_aks_version(azure, account.location)
        minors = {f"{major}.{minor}" for major, minor in VERSIONS}
        return await images.newest_version(azure, account.location, minors)


async def _version_or_fallback(
    target: Target, audience: Audience, account: Account, flavor: str | None
) -> str:
    why = "no subscription is known"
    if account.subscription:
        try:
            return await newest_version(target, account, flavor)
        except (UserError, TransientError) as error:
            why = str(error).partition("\n")[0]
    audience.note(
        f"could not look up the newest node image ({why}), so the manifest says Kubernetes "
        f"{FALLBACK_VERSION}; choose another with --kubernetes-version"
    )
    return FALLBACK_VERSION


def filled(sources: list[Source], variables: dict[str, str]) -> tuple[Manifest, list[Json]]:
    """The template's objects in the versions that it uses, whatever their kinds."""
    manifest = load(sources, variables)
    manifest.raise_problems()
    items = [value for source in sources for value, _ in read_documents(source, variables, [])]
    return manifest, items


def _addons(manifest: Manifest, target: Target, audience: Audience, cni: str | None) -> list[Json]:
    bodies = {key_of(document.object): document.object.to_json() for document in manifest.documents}
    if any(dig(body, "spec", "topology") for body in bodies.values()):
        bodies = staged(manifest, {})  # With the control plane and workers that its class implies.
    others = [other.data for other in manifest.others]
    added = []
    for cluster in (key for key in bodies if key.kind == "Cluster"):
        addons = addons_for(cluster, bodies, others, cni, chart_repository(target.variables))
        added += [each.to_json() for each in addons.objects]
        for note in addons.notes:
            audience.note(note)
    return added
