"""The check of `apply` as a condition, for clusters whose objects came one at a time.

One Azure object of each cluster, its anchor, runs the check as part of its own reconcile, and
records what has passed. That holds back only what does not exist in Azure yet: a new cluster, or
a new group of machines. Upkeep and deletion never wait for it.
"""

import asyncio
import json
import logging
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from azkube.api import labels
from azkube.api.base import Json, Object
from azkube.api.conditions import FAILED, get_condition, set_condition
from azkube.api.errors import TransientError, UserError
from azkube.api.paths import dig
from azkube.arm.errors import ArmError
from azkube.arm.ledger import Ledger
from azkube.check.findings import Finding
from azkube.core.merge import APPLIED_FIELDS
from azkube.manager.preflight_check import GROUPS, check_cluster, contents, digest, parts_of
from azkube.manager.webhooks.judging import ABSENCES
from azkube.operations.references import Bodies, references
from azkube.provider.access import AzureAccess
from azkube.provider.cluster_identity import require_lent_secrets
from azkube.runtime.cache import ClusterKey, cluster_key
from azkube.runtime.controller import AnyController, Context, Outcome, Waiting
from azkube.runtime.hands_off import HandsOff
from azkube.runtime.objects import Objects, key_of
from azkube.store.protocol import Key

CONDITION = "PreflightPassed"
_PASSED = "azkube.io/preflight"
"""On an anchor: the digest of what last passed, and the groups that may be built."""
_CHECKING, _REFUSED = "Checking", "PreflightFailed"
_ANCHORS = ("AzureCluster", "AzureManagedControlPlane", "AzureASOManagedCluster")
_FOLLOWERS = (
    *("AzureMachine", "AzureMachinePool", "AzureManagedMachinePool"),
    *("AzureASOManagedControlPlane", "AzureASOManagedMachinePool"),
)
_SETTLING_SECONDS = 1.0
"""For the rest of one `kubectl apply` to arrive."""
_LONGEST_CHECK = 120.0
_MOST_SHOWN = 10
log = logging.getLogger(__name__)


def gate(
    controllers: list[AnyController], access: AzureAccess, *, provider_only: bool = False
) -> list[AnyController]:
    """The same controllers, of which none begins in Azure what has not passed."""
    steps: dict[str, Any] = {"Cluster": _mirror, "HelmReleaseProxy": _guard_secrets}
    steps |= dict.fromkeys(_ANCHORS, _Preflight(access, provider_only).reconcile)
    steps |= dict.fromkeys(_FOLLOWERS, _follow)
    return [
        replace(each, reconcile=partial(steps[each.kind.KIND], each))
        if each.kind.KIND in steps
        else each
        for each in controllers
    ]


@dataclass(frozen=True)
class _Attempt:
    contents: list[object]
    not_before: float


@dataclass
class _Preflight:
    access: AzureAccess
    provider_only: bool
    attempts: dict[tuple[Key, str | None], _Attempt] = field(default_factory=dict)

    async def reconcile(self, inner: AnyController, obj: Any, ctx: Context) -> Outcome:
        is_anothers = isinstance(ctx.objects, HandsOff)
        if is_anothers:
            await _withdraw_conditions(obj, ctx.objects)
        owner = ctx.objects.cluster_of(obj)
        if owner is None or owner.metadata.deletion_timestamp:
            return await inner.reconcile(obj, ctx)  # It builds nothing for such a Cluster.
        cluster, has_begun = key_of(owner), _has_begun(obj.to_json(), ctx.objects)
        wait = await self._settle(obj, cluster, ctx, has_begun=has_begun)
        found = get_condition(obj, CONDITION)
        if wait is not None and not has_begun:
            # A status that is an outside manager's does not keep the condition.
            reason, message = (found.reason, found.message) if found else (_CHECKING, "")
            return Waiting(reason, message, wait, has_failed=reason == _REFUSED)
        if is_anothers and wait is not None and found and found.reason != _CHECKING:
            ctx.notify(obj, found.message)
        await ctx.objects.save(obj)
        outcome = await inner.reconcile(obj, ctx)
        if wait is None:
            return outcome
        return replace(outcome, retry_after=min(wait, outcome.retry_after or wait))

    async def _settle(
        self, obj: Any, cluster: Key, ctx: Context, *, has_begun: bool
    ) -> float | None:
        """Bring the condition up to date. Unless it is true, the seconds until the next try."""
        parts, record = parts_of(cluster, ctx.objects), _record(obj.metadata.annotations)
        own, now = (key_of(obj), obj.metadata.uid), ctx.clock.monotonic()
        groups = [key for key in parts if key.kind in GROUPS]

        def say(passed: bool | None, reason: str, message: str = "") -> None:
            set_condition(obj, CONDITION, passed, reason, message, now=ctx.clock.now())

        def admit(keys: list[Key], passed: str) -> None:
            kept = {"digest": passed, "groups": sorted(map(str, keys))}
            obj.metadata.annotations[_PASSED] = json.dumps(kept, separators=(",", ":"))

        if not record and has_begun:
            admit(groups, digest(parts))
            say(True, "AlreadyBuilt")
            return None
        if record.get("digest") == digest(parts):
            found = get_condition(obj, CONDITION)
            if found and found.status == "True":
                say(True, found.reason, found.message)
            else:
                say(True, "Passed")
            self.attempts.pop(own, None)
            return None
        if not has_begun and _is_by_command(parts[cluster]):
            admit(groups, digest(parts))
            say(True, "CheckedByCommand")
            return None

        last = self.attempts.get(own)
        if last is None or last.contents != contents(parts):
            self.attempts = {k: v for k, v in self.attempts.items() if _exists(k[0], ctx.objects)}
            last = self.attempts[own] = _Attempt(contents(parts), now + _SETTLING_SECONDS)
            say(None, _CHECKING, "the cluster's objects are about to be checked")
        if now < last.not_before:
            return last.not_before - now

        try:
            async with asyncio.timeout(_LONGEST_CHECK):
                findings = await check_cluster(
                    cluster, parts, ctx.objects, self.access, provider_only=self.provider_only
                )
        except Exception as error:  # Not even a fault in a rule may stop the upkeep.
            log.debug("checking %s", cluster, exc_info=True)
            # Another exception's text may quote a secret.
            why = str(error) if isinstance(error, UserError | TransientError | ArmError) else ""
            say(None, "CheckIncomplete", f"the check did not finish: {why or type(error).__name__}")
            return self._rest(own, last, ctx, ctx.timing.longest_retry)
        errors = [each for each in findings if each.severity == "error"]
        if not errors:
            admit(groups, digest(parts))
            say(True, "Passed", _told([each for each in findings if each.severity == "warning"]))
            del self.attempts[own]
            return None
        earlier = record.get("groups", [])
        sound = [key for key in groups if str(key) in earlier or not _is_named(key, parts, errors)]
        admit(sound if has_begun else [], "")
        is_early = all(each.rule in ABSENCES for each in errors)
        say(False, "WaitingForObjects" if is_early else _REFUSED, _told(errors))
        return self._rest(own, last, ctx, ctx.timing.after_failure)

    def _rest(
        self, own: tuple[Key, str | None], last: _Attempt, ctx: Context, seconds: float
    ) -> float:
        self.attempts[own] = replace(last, not_before=ctx.clock.monotonic() + seconds)
        return seconds


async def _withdraw_conditions(anchor: Any, objects: Objects) -> None:
    """Those that azkube wrote before the status was left to another would never change again."""
    key = key_of(anchor)
    if _condition(body := objects.body(key) or {}):
        ours = ("Ready", "Paused", FAILED, CONDITION)
        theirs = [each for each in body["status"]["conditions"] if each["type"] not in ours]
        await Objects(objects.cache).set_fields(key, "status", {"conditions": theirs or None})
        anchor.status.conditions = [c for c in anchor.status.conditions if c.type not in ours]


async def _follow(inner: AnyController, obj: Object, ctx: Context) -> Outcome:
    body = obj.to_json()
    anchor = None if _is_made(body) else _anchor(body, ctx.objects)
    if anchor is not None and not _may_begin(body, anchor, ctx.objects):
        found = _condition(anchor)
        message = f"held back until {Key.of(anchor)} has {CONDITION}"
        is_anothers = labels.MANAGED_BY in anchor["metadata"].get("annotations", {})
        message += f": {found.get('message', 'see its Events' if is_anothers else 'not checked')}"
        return Waiting("WaitingForPreflight", message, ctx.timing.longest_retry)
    return await inner.reconcile(obj, ctx)


def _may_begin(body: Json, anchor: Json, objects: Objects) -> bool:
    record = _record(anchor["metadata"].get("annotations", {}))
    group = _group(body, objects)
    if not record:
        return _has_begun(anchor, objects)
    if group is None:
        return bool(record.get("digest")) or _has_begun(anchor, objects)
    cluster = objects.body(Key("Cluster", *(cluster_key(anchor) or ("", ""))))
    is_implied = labels.TOPOLOGY_OWNED in group["metadata"].get("labels", {})
    is_vouched_for = _is_by_command(cluster if is_implied and cluster else group)
    return is_vouched_for or str(Key.of(group)) in record.get("groups", [])


async def _mirror(inner: AnyController, cluster: Any, ctx: Context) -> Outcome:
    if found := _condition(_anchor(cluster.to_json(), ctx.objects) or {}):
        passed = {"True": True, "False": False}.get(found["status"])
        reason, message = found.get("reason", ""), found.get("message", "")
        set_condition(cluster, CONDITION, passed, reason, message, now=ctx.clock.now())
    return await inner.reconcile(cluster, ctx)


async def _guard_secrets(inner: AnyController, release: Object, ctx: Context) -> Outcome:
    require_lent_secrets(release, ctx.objects)
    return await inner.reconcile(release, ctx)


def _anchor(body: Json, objects: Objects) -> Json | None:
    cluster = objects.body(Key("Cluster", *(cluster_key(body) or ("", ""))))
    named = (key for _, key in references(cluster)) if cluster else ()
    return next((objects.body(key) for key in named if key.kind in _ANCHORS), None)


def _group(body: Json, objects: Objects) -> Json | None:
    """The deployment or pool that it is for, found through its owners."""
    if body["kind"] in GROUPS:
        return body
    for owner in body["metadata"].get("ownerReferences", []):
        if owner["kind"] in (*GROUPS, "MachineSet", "Machine") and owner["kind"] != body["kind"]:
            key = Key(owner["kind"], body["metadata"]["namespace"], owner["name"])
            found = objects.for_specs().body(key)
            return _group(found, objects) if found else None
    return None


def _has_begun(anchor: Json, objects: Objects) -> bool:
    """Also for a cluster that came from elsewhere, without its status."""
    members = objects.members(cluster_key(anchor) or ClusterKey("", ""))
    return _is_made(anchor) or any(
        _is_made(each) or dig(each, "metadata", "annotations", labels.ADOPT)
        for each in members
        if each["kind"] in (*_FOLLOWERS, "Cluster")
    )


def _is_made(body: Json) -> bool:
    return bool(
        dig(body, "status", "ready")
        or dig(body, "spec", "providerID")
        or dig(body, "spec", "providerIDList")
        or Ledger(dig(body, "metadata", "annotations", labels.LEDGER))
    )


def _is_by_command(body: Json) -> bool:
    """A command stores nothing that it has not checked, or been told to let through."""
    return dig(body, "metadata", "annotations", APPLIED_FIELDS) is not None


def _exists(key: Key, objects: Objects) -> bool:
    return key in objects.cache.bodies


def _is_named(group: Key, parts: Bodies, errors: list[Finding]) -> bool:
    own = {group, *(key for _, key in references(parts[group]) if key.kind != "Cluster")}
    is_implied = labels.TOPOLOGY_OWNED in parts[group]["metadata"].get("labels", {})
    return any(
        (each.kind, each.name) == (key.kind, key.name) or (is_implied and str(key) in each.cause)
        for each in errors
        for key in own
    )


def _record(annotations: dict[str, str]) -> Json:
    try:
        record = json.loads(annotations.get(_PASSED, "{}"))
    except ValueError:
        return {}
    return record if isinstance(record, dict) and isinstance(record.get("groups"), list) else {}


def _condition(body: Json) -> Json:
    conditions = dig(body, "status", "conditions") or []
    return next((each for each in conditions if each["type"] == CONDITION), {})


def _told(findings: list[Finding]) -> str:
    lines = [
        f"{each.severity}[{each.rule}] {each.subject}: {each.message}; fix: {each.fix}"
        for each in findings[:_MOST_SHOWN]
    ]
    if len(findings) > _MOST_SHOWN:
        lines.append(f"and {len(findings) - _MOST_SHOWN} more")
    return "\n".join(lines)
