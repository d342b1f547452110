"""The add-ons that a new cluster is given, and what may still change about them once it runs."""

from collections.abc import Collection, Iterator, Mapping

from azkube.api.cluster import Cluster
from azkube.api.control_plane import KubeadmControlPlane
from azkube.api.defaults import with_defaults
from azkube.api.errors import UserError
from azkube.api.labels import DEFAULT_ADDON
from azkube.api.paths import dig
from azkube.core.addon_detection import Brought
from azkube.core.addon_versions import chart_repository
from azkube.core.bootstrap.kubeadm import minor_version
from azkube.core.default_addons import (
    CALICO,
    CNIS,
    KUBE_PROXY,
    NO_CNI,
    DefaultAddons,
    declines_cni,
    default_addons,
)
from azkube.core.merge import laid_over
from azkube.operations.references import Bodies, references
from azkube.operations.state import is_managed
from azkube.operations.wishes import Wishes
from azkube.runtime.cache import cluster_key
from azkube.runtime.objects import key_of
from azkube.store.protocol import Json, Key


def control_plane_of(cluster: Key, bodies: Bodies) -> Json | None:
    """None unless the cluster runs its own control plane."""
    planes = (key for _, key in references(bodies[cluster]) if key.kind == "KubeadmControlPlane")
    return next((bodies[key] for key in planes if key in bodies), None)


def defaults_of(cluster: Key, bodies: Bodies) -> dict[Key, str]:
    """The objects of a cluster's default add-ons, each with the add-on's name."""
    return {
        key: addon
        for key, body in bodies.items()
        if key.kind in ("HelmChartProxy", "ClusterResourceSet", "ConfigMap")
        and (addon := dig(body, "metadata", "labels", DEFAULT_ADDON))
        and cluster_key(body) == cluster[1:]
    }


def addons_for(
    cluster: Key,
    bodies: Bodies,
    others: Collection[Json] = (),
    cni: str | None = None,
    repository: str | None = None,
) -> DefaultAddons:
    """The default add-ons that nothing among these objects gives this cluster."""
    plane = control_plane_of(cluster, bodies)
    if plane is None:
        if cni:
            raise UserError(
                f"--cni cannot choose for cluster {cluster.name}",
                cause="it has no KubeadmControlPlane",
                fix="leave out --cni; AKS takes networkPlugin and networkDataplane in its manifest",
            )
        return DefaultAddons()
    return default_addons(
        Cluster.from_json(bodies[cluster]),
        KubeadmControlPlane.from_json(plane),
        [*bodies.values(), *others],
        cni,
        repository,
    )


def stage_addons(
    cluster: Key,
    written: Collection[Key],
    stored: Bodies,
    wanted: dict[Key, Json],
    wishes: Wishes,
    variables: Mapping[str, str],
) -> list[str]:
    """Put a cluster's default add-ons in `wanted`, and return notes for the person.

    They follow the manifest until the control plane has started, and hardly at all after that.
    """
    repository = chart_repository(variables)
    if is_managed(wanted[cluster]) or control_plane_of(cluster, wanted) is None:
        addons_for(cluster, wanted, cni=wishes.cni)
        if cluster in stored or is_managed(wanted[cluster]) or not wishes.addons or wishes.adopt:
            return []
        return [
            f"cluster {cluster.name} has no KubeadmControlPlane, so it gets no default add-ons; "
            "its nodes will be Ready only once a cloud provider and a CNI are installed"
        ]
    if dig(stored.get(cluster), "status", "initialization", "controlPlaneInitialized"):
        return list(_stage_for_running(cluster, written, stored, wanted, wishes.cni, repository))
    earlier = {k: addon for k, addon in defaults_of(cluster, stored).items() if k not in written}
    if cluster in stored and not earlier and not wishes.cni:
        return []
    for key in earlier:
        del wanted[key]
    if not wishes.addons or wishes.adopt:
        return []
    declined = NO_CNI if any(declines_cni(stored[key]) for key in earlier) else None
    kept = None if _brought(cluster, wanted).cni() else _cni_among(earlier) or declined
    cni = wishes.cni or kept
    addons = addons_for(cluster, wanted, cni=cni, repository=repository)
    for each in addons.objects:
        key = key_of(each)
        wanted.setdefault(key, laid_over(with_defaults(each).to_json(), stored.get(key)))
    if not addons.proxies:
        return []
    *names, last = (proxy.metadata.labels[DEFAULT_ADDON] for proxy in addons.proxies)
    listed = f"{', '.join(names)} and {last}" if names else last
    return [f"cluster {cluster.name} gets {listed}; --no-addons declines", *addons.notes]


def _brought(cluster: Key, bodies: Bodies) -> Brought:
    return Brought(bodies[cluster], control_plane_of(cluster, bodies) or {}, list(bodies.values()))


def _cni_among(addons: Mapping[Key, str]) -> str | None:
    return next((addon for addon in addons.values() if addon in CNIS), None)


def _stage_for_running(
    cluster: Key,
    written: Collection[Key],
    stored: Bodies,
    wanted: dict[Key, Json],
    wish: str | None,
    repository: str | None,
) -> Iterator[str]:
    ours = defaults_of(cluster, stored)
    before, after = _brought(cluster, stored), _brought(cluster, wanted)
    _refuse_another_cni(cluster, before, after, wish, is_ours=bool(_cni_among(ours)))
    if wish and after.cni() and not after.cni_charts():
        yield f"The CNI comes from {after.cni()}, not from --cni {wish}."
    if wish in CNIS and not after.cni():
        # The release's controller still leaves it out if somebody has installed one by hand.
        for each in addons_for(cluster, wanted, cni=wish, repository=repository).objects:
            if each.metadata.labels[DEFAULT_ADDON] in (wish, KUBE_PROXY):
                wanted[key_of(each)] = laid_over(with_defaults(each).to_json(), None)
    if ours and _systems(after) - _systems(before):
        yield from _follow_systems(cluster, written, stored, wanted)
    old, new = (dig(control_plane_of(cluster, b), "spec", "version") for b in (stored, wanted))
    if old and ours.keys() - {*written} and minor_version(old) != minor_version(new):
        yield (
            "the default add-ons keep their versions; afterwards, "
            f"`azkube upgrade {cluster.name} --to {new}` moves them"
        )


def _refuse_another_cni(
    cluster: Key, before: Brought, after: Brought, wish: str | None, *, is_ours: bool
) -> None:
    running = set(before.cni_charts().values())
    asked = {wish} if wish else set()
    if is_ours:
        asked |= set(after.cni_charts().values())
    if running and (other := sorted(asked - running)):
        goal = "no CNI" if other[0] == NO_CNI else other[0]
        raise UserError(
            f"cannot switch cluster {cluster.name} from {min(running)} to {goal}",
            cause="it is running, and its pods would lose their network",
            state="nothing was changed",
            fix=f"keep {min(running)}, or make a new cluster and move the workloads to it",
            reason="CniSwitch",
        )


def _systems(brought: Brought) -> set[str]:
    found = {
        "windows": brought.windows(),
        "flatcar": brought.has_flatcar(),
        "flatcar control plane": brought.has_flatcar(on_control_plane=True),
    }
    return {system for system, is_there in found.items() if is_there}


def _follow_systems(
    cluster: Key, written: Collection[Key], stored: Bodies, wanted: dict[Key, Json]
) -> Iterator[str]:
    """The first Windows or Flatcar machines need other values, unless the person has their own."""
    ours = defaults_of(cluster, stored)
    cni = _cni_among(ours)

    def fresh(bodies: Bodies) -> dict[Key, Json]:
        rest = {key: body for key, body in bodies.items() if key not in ours}
        # The version stays, so that only what the systems need differs.
        if plane := control_plane_of(cluster, rest):
            version = dig(control_plane_of(cluster, stored), "spec", "version")
            rest[Key.of(plane)] = plane | {"spec": plane["spec"] | {"version": version}}
        chosen = None if _brought(cluster, rest).cni() else cni or NO_CNI
        objects = addons_for(cluster, rest, cni=chosen).objects
        return {key_of(each): with_defaults(each).to_json() for each in objects}

    then, now = fresh(stored), fresh(wanted)
    for key, body in now.items():
        old, new = (dig(each, "spec", "valuesTemplate") for each in (then.get(key), body))
        if dig(body, "metadata", "labels", DEFAULT_ADDON) == KUBE_PROXY and cni == CALICO:
            wanted.setdefault(key, laid_over(body, None))
        elif key not in ours or old == new or dig(wanted[key], "spec", "valuesTemplate") == new:
            continue
        elif key not in written and dig(stored[key], "spec", "valuesTemplate") == old:
            wanted[key] = stored[key] | {"spec": stored[key]["spec"] | {"valuesTemplate": new}}
        else:
            yield (
                f"{key} keeps your values, though the new machines' system needs others; "
                "`azkube generate --from FILE` shows them for a manifest without that object"
            )
