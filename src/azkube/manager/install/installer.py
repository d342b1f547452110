"""Work out what an installation would change in a cluster, refuse what is unsafe, and do it."""

import asyncio
from dataclasses import dataclass, replace

from azkube.api.base import Json
from azkube.api.errors import TransientError, UserError, as_one
from azkube.api.kinds import INFRASTRUCTURE
from azkube.manager.install import names
from azkube.manager.install.bundle import bundle
from azkube.manager.install.changes import CRD, Change, change_for, make, read
from azkube.manager.install.crds import CUSTOM_KINDS, crds
from azkube.manager.install.rbac import rbac
from azkube.manager.install.rivals import refuse_rivals
from azkube.manager.install.settings import Settings
from azkube.manager.modes import has_upstream
from azkube.store.kubernetes.api import KubeApi
from azkube.store.kubernetes.mark import require_fit

_UNCHANGED = "nothing was changed"
_SERVED_WITHIN = 120


@dataclass(frozen=True)
class Installation:
    settings: Settings
    changes: list[Change]


async def plan_installation(
    api: KubeApi, settings: Settings, *, choose_mode: bool, replace_crds: bool
) -> Installation:
    """It only reads. With `choose_mode`, what the cluster holds overrules `provider_only`."""
    mark = await _fitting_mark(api, settings)
    if choose_mode:
        beneath = mark.get("mode") == "provider-only" if mark else settings.provider_only
        settings = replace(settings, provider_only=beneath or await has_upstream(api))
    await refuse_rivals(api, provider_only=settings.provider_only, must_see=True)
    if present := await api.get("apps/v1", "deployments", names.MANAGER, settings.namespace):
        settings = _beside(present, settings)

    wanted = bundle(settings)
    held = await asyncio.gather(*(read(api, each) for each in wanted))
    pairs = list(zip(wanted, held, strict=True))
    _refuse_crds([(w, h) for w, h in pairs if h and w["kind"] == CRD], replace_crds)
    changes = [change for pair in pairs if (change := change_for(*pair))]
    if settings.provider_only:
        changes = await _missing_addon_crds(api) + changes
    else:
        changes += await _roles_of_a_provider(api, settings)
    return Installation(settings, changes)


async def install(api: KubeApi, installation: Installation) -> None:
    definitions = [each for each in installation.changes if each.kind == CRD]
    try:
        for change in definitions:
            await make(api, change)
        await _wait_until_served(api, installation.settings)
        for change in installation.changes:
            if change.kind != CRD:
                await make(api, change)
    except UserError as error:
        error.state = "the installation is incomplete, and the same command finishes it"
        raise


async def _fitting_mark(api: KubeApi, settings: Settings) -> Json:
    """CRDs and webhooks belong to the whole cluster, so it has one installation at most."""
    marks = await api.list("v1", "configmaps", fields={"metadata.name": names.MARK})
    for mark in marks:
        if (namespace := mark["metadata"]["namespace"]) == settings.namespace:
            data: Json = mark.get("data") or {}
            require_fit(f"the Kubernetes cluster at {api.server}", data, settings.cloud)
            return data
    for mark in filter(names.is_ours, marks):
        namespace = mark["metadata"]["namespace"]
        raise UserError(
            f"azkube is installed in namespace {namespace} already",
            cause="a cluster has one set of CRDs and webhooks, and so one installation",
            state=_UNCHANGED,
            fix=f"add --system-namespace {namespace}",
        )
    return {}


def _beside(deployment: Json, settings: Settings) -> Settings:
    """Keep an installed manager's image, and do not take the webhooks from one that runs."""
    if settings.webhook_url and deployment.get("status", {}).get("readyReplicas"):
        raise UserError(
            f"a manager runs in this cluster: Deployment {settings.namespace}/{names.MANAGER}",
            cause="--install would point the whole cluster's webhooks at this machine",
            state=_UNCHANGED,
            fix="scale that Deployment to 0 first, or upgrade it with `azkube install`",
        )
    containers = deployment["spec"]["template"]["spec"]["containers"]
    image = next((each["image"] for each in containers if each["name"] == "manager"), None)
    return replace(settings, image=settings.image or image) if settings.deployed else settings


def _refuse_crds(pairs: list[tuple[Json, Json]], replace_crds: bool) -> None:
    faults, foreign = [], []
    for wanted, held in pairs:
        name = held["metadata"]["name"]
        served = {each["name"] for each in wanted["spec"]["versions"]}
        if held["metadata"].get("deletionTimestamp"):
            fix = "wait until it has gone"
            faults.append(UserError(f"the CRD {name} is being deleted", state=_UNCHANGED, fix=fix))
        elif lost := sorted(set(held.get("status", {}).get("storedVersions") or []) - served):
            faults.append(
                UserError(
                    f"the CRD {name} may hold objects in {' and '.join(lost)}",
                    cause=f"azkube reads only {' and '.join(sorted(served))}",
                    state=_UNCHANGED,
                    fix="migrate them with the project that stored them (clusterctl upgrade)",
                )
            )
        if not names.is_ours(held):
            foreign.append(held)
    if foreign and not replace_crds:
        faults.append(_foreign(foreign))
    if faults:
        raise as_one(faults)


def _foreign(held: list[Json]) -> UserError:
    found = [each["metadata"]["name"] for each in held]
    more = f" and {len(found) - 3} more" if len(found) > 3 else ""
    are_capz = all(each["spec"]["group"] == INFRASTRUCTURE for each in held)
    return UserError(
        f"another project{', such as CAPZ,' if are_capz else ''} owns CRDs that azkube needs",
        cause=f"azkube did not install {', '.join(found[:3])}{more}",
        state=_UNCHANGED,
        fix="add --replace-crds to take them over; their objects stay as they are",
        reason="ForeignCRDs",
    )


async def _missing_addon_crds(api: KubeApi) -> list[Change]:
    """Upstream's core has none for charts, and a cluster's default add-ons are charts."""
    helm = crds(kind for kind in CUSTOM_KINDS if kind.name.startswith("Helm"))
    changes = [change_for(each, await read(api, each)) for each in helm]
    return [change for change in changes if change and change.action != "replace"]


async def _roles_of_a_provider(api: KubeApi, settings: Settings) -> list[Change]:
    needed = {each["metadata"]["name"] for each in rbac(settings)}
    spare = rbac(replace(settings, provider_only=True))
    return [
        Change("delete", each)
        for each in spare
        if each["metadata"]["name"] not in needed and await read(api, each)
    ]


async def _wait_until_served(api: KubeApi, settings: Settings) -> None:
    missing = {(kind.api_version(), kind.plural) for kind in settings.kinds}
    for _ in range(_SERVED_WITHIN * 4):
        for version in {version for version, _ in missing}:
            missing -= {(version, each["name"]) for each in await api.resources(version)}
        if not missing:
            return
        await asyncio.sleep(0.25)
    raise TransientError(f"{api.server} does not serve {min(missing)[1]} yet")
