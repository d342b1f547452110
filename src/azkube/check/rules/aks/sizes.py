"""How many pools and nodes an AKS cluster has, and which versions they run."""

import re
from collections.abc import Iterator

from azkube.api.pools import REPLICAS_MANAGED_BY
from azkube.check.rule import At, Fault, rule
from azkube.check.rules.aks.views import (
    Plane,
    Pool,
    Spec,
    planes,
    pools,
    specs,
)
from azkube.check.world import World

_POOL_NODES = 1000
_POOLS = 100
_SKEW = 3


@rule("aks-pool-size", on=pools)
def pool_size(pool: Pool, world: World) -> Iterator[Fault]:
    """A pool has more than 1,000 nodes, or its autoscaler's bounds do not hold its replicas.

    With autoscaling AKS needs both bounds, in order, and the first count between them. Without
    it AKS refuses bounds.
    """
    faults = list(_bound_faults(pool))
    yield from faults
    count, at = pool.replicas, pool.replicas_at
    least, most = pool.spec.number("scaling.minSize"), pool.spec.number("scaling.maxSize")
    if faults or at is None or count is None or count < 0 or (count == 0 and pool.is_system):
        return
    if count > _POOL_NODES:
        cause = f"{count} is more than the {_POOL_NODES} nodes that AKS allows in a pool"
        yield Fault(at, cause, "spread the nodes over several pools")
    elif least is not None and most is not None and not least <= count <= most:
        # Once the autoscaler owns the count, the one in the manifest is no longer sent.
        is_running = REPLICAS_MANAGED_BY in at.obj.metadata.annotations
        yield Fault(
            at,
            f"{count} is outside {least} to {most}, the autoscaler's bounds in {pool.obj.ref}",
            f"set it to between {least} and {most}, or change the bounds",
            "warning" if is_running else "error",
        )


def _bound_faults(pool: Pool) -> Iterator[Fault]:
    spec, paths = pool.spec, ("scaling.minSize", "scaling.maxSize")
    for path in paths:
        bound = spec.number(path)
        if bound is None and pool.autoscales:
            yield Fault(spec.at(path), "autoscaling needs both of its bounds", "set it")
        elif bound is not None and not pool.autoscales:
            fix = "set enableAutoScaling to true, or remove the bounds"
            yield Fault(spec.at(path), "a bound is set, but autoscaling is off", fix)
            return
        elif bound is not None and not 0 <= bound <= _POOL_NODES:
            fix = f"set it to between 0 and {_POOL_NODES}"
            yield Fault(spec.at(path), f"{bound} is outside AKS's limits for a pool", fix)
    least, most = map(spec.number, paths)
    if least is not None and most is not None and 0 <= most < least <= _POOL_NODES:
        cause = f"the minimum, {least}, is above the maximum, {most}"
        yield Fault(spec.at(paths[0]), cause, "lower it, or raise the maximum")


@rule("aks-cluster-size", on=planes)
def cluster_size(plane: Plane, world: World) -> Iterator[Fault]:
    """An AKS cluster has more than 100 pools, or more nodes than its tier or plugin allows.

    The limit is 5,000 nodes, 1,000 in the Free tier, and 400 with kubenet, which takes one of a
    route table's 400 routes for each node. If only autoscaling could pass it, this is a warning.
    """
    if len(plane.pools) > _POOLS:
        cause = f"the cluster has {len(plane.pools)} pools, and AKS allows {_POOLS}"
        yield Fault(At(plane.pools[_POOLS].obj) / "spec", cause, "merge some pools")
    if plane.plugin == "kubenet":
        path, limit, what, fix = "networkPlugin", 400, "with kubenet", "use Azure CNI Overlay"
    elif plane.spec.text("sku.tier") in ("", "Free"):
        path, limit, what, fix = "sku.tier", 1000, "in the Free tier", "use the Standard tier"
    else:
        path, limit, what, fix = "sku.tier", 5000, "in a cluster", "use several clusters"
    now, most = sum(p.nodes for p in plane.pools), sum(p.most_nodes for p in plane.pools)
    if most > limit:
        size = f"have {now}" if now > limit else f"can grow to {most}"
        yield Fault(
            plane.spec.at(path),
            f"the pools {size} nodes, and AKS allows {limit} {what}",
            f"{fix}, or fewer nodes",
            "error" if now > limit else "warning",
        )


def _numbers(version: str) -> tuple[int, ...]:
    """Two or three of them; none if it is no version."""
    number = "(0|[1-9][0-9]{0,8})"
    match = re.fullmatch(rf"v?{number}\.{number}(?:\.{number}(?:[-+][0-9A-Za-z_.+-]*)?)?", version)
    return tuple(int(each) for each in match.groups() if each) if match else ()


@rule("aks-version", on=specs)
def version_syntax(each: Spec, world: World) -> Iterator[Fault]:
    """An AKS version is not a Kubernetes version.

    It may be a minor alone, such as 1.34, for which AKS picks the patch. Cluster API itself
    takes that only from the ASO kinds.
    """
    at, version = each.version
    if version and at.obj is each.obj and len(_numbers(version)) < 2:
        fix = "write it as 1.34 or 1.34.3"
        yield Fault(at, f"{version!r} is not a version that this kind accepts", fix)


@rule("aks-version-skew", on=planes)
def version_skew(plane: Plane, world: World) -> Iterator[Fault]:
    """A pool is newer than its AKS control plane, or more than three minor versions older.

    AKS refuses both. Upgrade the control plane first, then the pools.
    """
    theirs = _numbers(plane.version.text)
    for pool in plane.pools:
        at, version = pool.version
        shared = min(len(ours := _numbers(version)), len(theirs))
        if shared and ours[:shared] > theirs[:shared]:
            cause = f"{version} is newer than the control plane's {plane.version.text}"
            yield Fault(at, cause, f"set it to {plane.version.text}, or upgrade the control plane")
        elif shared and ours[:2] < (theirs[0], theirs[1] - _SKEW):
            cause = f"{version} is over {_SKEW} minors behind the control plane's "
            fix = f"use {theirs[0]}.{max(theirs[1] - _SKEW, 0)} or later"
            yield Fault(at, cause + plane.version.text, fix)
