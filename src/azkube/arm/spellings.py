"""Network settings that Azure takes in several forms, of which a request may use only one.

The portal moves between the forms as a person edits, so a field-by-field merge of what we want
onto what Azure holds would send two at once.
"""

import ipaddress
from typing import Any

from azkube.arm.resource import Json

_FORMS = (
    ("sourceAddressPrefix", "sourceAddressPrefixes", "sourceApplicationSecurityGroups"),
    (
        "destinationAddressPrefix",
        "destinationAddressPrefixes",
        "destinationApplicationSecurityGroups",
    ),
    ("sourcePortRange", "sourcePortRanges"),
    ("destinationPortRange", "destinationPortRanges"),
    ("addressPrefix", "addressPrefixes"),
)
_FORMS_OF = {form: forms for forms in _FORMS for form in forms}


def as_azure_has_it(wanted: Json, live: Json) -> Json:
    """`wanted`, with each single value that Azure holds as a list of one given as that list."""
    respelt = dict(wanted)
    for key in wanted.keys() & _FORMS_OF.keys():
        single, plural = _FORMS_OF[key][:2]
        held = live.get(plural) or []
        # A range that someone adds to a subnet is an addition; a source in a rule is a change.
        is_same = wanted[key] in held and (len(held) == 1 or key == "addressPrefix")
        if key == single and is_same and not live.get(single):
            respelt[plural] = held
            del respelt[single]
    return respelt


def displaced(wanted: Json, live: Json) -> list[str]:
    """The keys of `live` that say, in another form, something that `wanted` sets."""
    lost = (key for key in wanted if key in _FORMS_OF and not live.get(key))
    others = (form for key in lost for form in _FORMS_OF[key] if form not in wanted)
    return [form for form in others if live.get(form)]


def with_others_ranges(wanted: list[str], live: Any, earlier: list[Any]) -> list[str]:
    """Our address ranges, and those that others added beside them for their own use."""
    once_ours = {block for old in earlier for block in old or ()}
    others = (block for block in live or () if block not in once_ours)
    return [*wanted, *(block for block in others if not any(_overlap(block, w) for w in wanted))]


def _overlap(first: str, second: str) -> bool:
    try:
        one, other = (ipaddress.ip_network(block, strict=False) for block in (first, second))
    except ValueError:
        return first == second
    return one.overlaps(other)


def others_taints(live: list[str] | None, ours: list[list[str] | None]) -> list[str]:
    """A node pool's taints that are in none of our lists, each known by its key and effect."""

    def identity(taint: str) -> tuple[str, str]:
        rest, _, effect = str(taint).rpartition(":")
        return rest.partition("=")[0].lower(), effect.lower()

    known = {identity(taint) for each in ours for taint in each or ()}
    return [taint for taint in live or () if identity(taint) not in known]
