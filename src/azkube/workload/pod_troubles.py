"""Why a pod does not run, as its own status tells. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from azkube.api.paths import dig

UNSCHEDULABLE = "Unschedulable"
_ON_ITS_WAY = (None, "", "ContainerCreating", "PodInitializing")
# A kubelet goes back and forth between each pair.
_SAME_AS = {"ErrImagePull": "ImagePullBackOff", "Error": "CrashLoopBackOff"}
_LONGEST = 400


@dataclass(frozen=True)
class Trouble:
    reason: str
    image: str
    message: str


def troubles(pod: dict[str, Any]) -> Iterator[Trouble]:
    status, spec = pod.get("status") or {}, pod.get("spec") or {}
    if dig(pod, "metadata", "deletionTimestamp") or status.get("phase") in ("Succeeded", "Failed"):
        return
    containers = [*(spec.get("containers") or ()), *(spec.get("initContainers") or ())]
    images = {each.get("name"): each.get("image", "") for each in containers}
    for each in status.get("conditions") or ():
        if (each.get("type"), each.get("reason")) == ("PodScheduled", UNSCHEDULABLE):
            yield Trouble(UNSCHEDULABLE, next(iter(images.values()), ""), _short(each))
    for kind in ("initContainerStatuses", "containerStatuses"):
        for each in status.get(kind) or ():
            image = images.get(each.get("name")) or each.get("image", "")
            waiting, ended = (
                dig(each, "state", state) or {} for state in ("waiting", "terminated")
            )
            if (reason := waiting.get("reason")) not in _ON_ITS_WAY:
                last = dig(each, "lastState", "terminated")
                message = "; ".join(filter(None, (_short(waiting), _ending(last))))
                yield Trouble(_SAME_AS.get(reason, reason), image, message)
            elif ended.get("exitCode") and each.get("restartCount", 0) > 1:
                yield Trouble(_SAME_AS["Error"], image, _ending(ended))


def _ending(ended: dict[str, Any] | None) -> str:
    """Not its message, which may be the tail of the container's log and hold a secret."""
    if not ended:
        return ""
    return f"it last ended with status {ended.get('exitCode')} ({ended.get('reason') or 'Error'})"


def _short(holder: dict[str, Any]) -> str:
    text = " ".join(str(holder.get("message") or "").split())
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} … {text[-_LONGEST // 2 :]}"
