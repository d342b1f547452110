"""One reconcile of one object, with all that controllers share: pause, finalizer and status."""

import logging
import traceback
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from azkube.api import labels
from azkube.api.base import Object
from azkube.api.conditions import (
    FAILED,
    Condition,
    Status,
    get_condition,
    is_true,
    set_condition,
    set_ready,
    timestamp,
)
from azkube.api.errors import TransientError, UserError
from azkube.api.kinds import model_for
from azkube.api.paths import dig
from azkube.runtime.controller import AnyController, Context, Done, Outcome, Waiting, has_status
from azkube.runtime.hands_off import HandsOff
from azkube.runtime.objects import Objects
from azkube.store.protocol import Conflict, Json, Key

PAUSED = Waiting("Paused", f"paused by {labels.PAUSED} or by its Cluster's spec.paused")

Result = Outcome | TransientError | UserError
log = logging.getLogger(__name__)


def is_paused(obj: Object, objects: Objects) -> bool:
    cluster = objects.cluster_of(obj)
    if cluster and (cluster.spec.paused or labels.MOVE in cluster.metadata.annotations):
        return True
    return labels.PAUSED in obj.metadata.annotations


async def step_at(controller: AnyController, key: Key, ctx: Context) -> Result:
    """As `step`, and a failure to read or save the object is a result like any other."""
    if controller.hands_off and controller.hands_off in _annotations(key, ctx):
        ctx = replace(ctx, objects=HandsOff(ctx.objects, key))
    try:
        obj = ctx.objects.get(controller.kind, key.namespace, key.name)
        return Done() if obj is None else await step(controller, obj, ctx)
    except TransientError as error:  # The store's: those of the controller are results already.
        return error
    except UserError as error:
        return await _stalled(key, error, ctx)


def _annotations(key: Key, ctx: Context) -> Json:
    return dig(ctx.objects.body(key), "metadata", "annotations") or {}


async def _stalled(key: Key, error: UserError, ctx: Context) -> Result:
    """Say on an object why it could not be read or saved, if the store takes that much."""
    body = ctx.objects.body(key)
    if body is None or "status" not in model_for(key.kind).model_fields:
        return error
    conditions = {each["type"]: each for each in body.get("status", {}).get("conditions") or []}
    for type, status, message in (("Ready", "False", str(error)), (FAILED, "True", "")):
        was = conditions.get(type, {})
        since = was.get("lastTransitionTime") if was.get("status") == status else None
        conditions[type] = {
            "type": type,
            "status": status,
            "reason": error.reason,
            "message": message,
            "lastTransitionTime": since or timestamp(ctx.clock.now()),
            "observedGeneration": body["metadata"].get("generation", 1),
        }
    with suppress(UserError, TransientError):
        await ctx.objects.set_fields(key, "status", {"conditions": list(conditions.values())})
    return error


async def step(controller: AnyController, obj: Object, ctx: Context) -> Result:
    paused = is_paused(obj, ctx.objects)
    if has_status(obj) and (paused or get_condition(obj, "Paused")):
        reason = "Paused" if paused else "NotPaused"
        set_condition(obj, "Paused", paused, reason, now=ctx.clock.now())
    if paused:
        if has_status(obj) and obj.status.observed_generation != obj.metadata.generation:
            _record(obj, PAUSED, ctx)  # Say why its newest spec has not been acted on.
        await ctx.objects.save(obj)
        return PAUSED

    first_generation = obj.metadata.generation or 1
    result: Result
    try:
        result = await _run(controller, obj, ctx)
    except (UserError, TransientError) as error:
        result = error
    except Conflict as error:  # The cache had not heard of the object yet, and now it has.
        result = TransientError(str(error))
    except Exception as error:
        log.debug("reconciling %s", obj.ref, exc_info=True)
        result = _internal_error(obj, error)

    _record(obj, result, ctx)
    if isinstance(ctx.objects, HandsOff) and (told := _obstacle(result)):
        ctx.notify(obj, told)
    await ctx.objects.save(obj)
    if obj.metadata.generation != first_generation:
        _carry_over(obj, first_generation)
        await ctx.objects.save(obj)
    return result


async def _run(controller: AnyController, obj: Object, ctx: Context) -> Outcome:
    finalizer, finalizers = controller.finalizer, obj.metadata.finalizers
    if obj.metadata.deletion_timestamp is None:
        if finalizer and finalizer not in finalizers:
            finalizers.append(finalizer)
            await ctx.objects.save(obj)
        return await controller.reconcile(obj, ctx)
    if controller.finalize is None or (finalizer and finalizer not in finalizers):
        outcome: Outcome = Done()
    else:
        outcome = await controller.finalize(obj, ctx)
    if isinstance(outcome, Done):
        obj.metadata.finalizers = [f for f in obj.metadata.finalizers if f != finalizer]
    return outcome


def _record(obj: object, result: Result, ctx: Context) -> None:
    if not has_status(obj):
        return
    match result:
        case Done() if obj.metadata.deletion_timestamp:
            ready, reason, message = False, "Deleted", result.message
        case Done():
            ready, reason, message = True, "Ready", result.message
        case Waiting():
            ready, reason, message = False, result.reason, result.message
        case UserError():
            ready, reason, message = False, result.reason, str(result)
        case TransientError() if is_true(obj, "Ready"):
            return  # A failed look at something is no evidence against it.
        case TransientError():
            ready, reason, message = False, "Retrying", str(result)
    failed = result.has_failed if isinstance(result, Waiting) else isinstance(result, UserError)
    set_ready(obj, ready, reason, message, failed=failed, now=ctx.clock.now())
    obj.status.observed_generation = obj.metadata.generation


def _obstacle(result: Result) -> str:
    if isinstance(result, Waiting):
        return result.message
    return str(result) if isinstance(result, UserError) else ""


def _carry_over(obj: object, since: int) -> None:
    """A reconcile has changed its own spec, so what it found holds for the new generation too."""
    if has_status(obj):
        findings: list[Status | Condition] = [obj.status, *obj.status.conditions]
        for found in findings:
            if (found.observed_generation or 0) >= since:
                found.observed_generation = obj.metadata.generation


def _internal_error(obj: Object, error: Exception) -> UserError:
    # The exception's own text is left out: it may quote a secret.
    frames = traceback.extract_tb(error.__traceback__)
    frame = [f for f in frames if "azkube" in Path(f.filename).parts][-1]
    failure = UserError(
        f"azkube met a fault of its own while working on {obj.ref}",
        cause=f"{type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}",
        state="the work done so far is stored",
        fix="run the same command again, and please report this; AZKUBE_DEBUG=1 shows more",
        reason="InternalError",
    )
    failure.__cause__ = error
    return failure
