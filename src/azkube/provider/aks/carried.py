"""What others have set on a pool, and its successor takes along unrecorded. Pure."""

from azkube.arm.ledger import Entry
from azkube.arm.resource import Json
from azkube.arm.spellings import others_taints

_SET_BY_AKS = ("kubernetes.azure.com/", "aks-managed-")
_FIXED = """osType scaleSetPriority spotMaxPrice enableNodePublicIP nodePublicIPPrefixID
    kubeletDiskType""".split()  # noqa: SIM905


def carried(wanted: Json, old: Json, entry: Entry | None) -> Json:
    """`old` has the predecessor's properties, and `entry` what azkube set of them."""
    bodies = (entry.applied, entry.intent) if entry else ()
    ours = [wanted, *(body.get("properties") or {} for body in bodies if body)]
    found = {key: old.get(key) for key in _FIXED if all(each.get(key) is None for each in ours)}
    for key in ("nodeLabels", "tags"):
        found[key] = {
            name: value
            for name, value in (old.get(key) or {}).items()
            if not name.startswith(_SET_BY_AKS)
            and not any(name.lower() in map(str.lower, each.get(key) or ()) for each in ours)
        }
    taints = others_taints(old.get("nodeTaints"), [each.get("nodeTaints") for each in ours])
    found["nodeTaints"] = [each for each in taints if not each.startswith(_SET_BY_AKS)]
    return {"properties": {key: value for key, value in found.items() if value}}
