"""What Azure accepts as the name of each type of resource, and as an id.

A `*_problem` is None, or words that follow the quoted value: `f"{name!r} {problem}"`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from azkube.arm.ids import ResourceId
from azkube.check.rule import At, Fault

_ALPHANUMERIC = "A-Za-z0-9"
_EDGES = {
    "a-z": "a lower-case letter",
    _ALPHANUMERIC: "a letter or digit",
    _ALPHANUMERIC + "_": "a letter, digit or underscore",
    "^.": "something other than a period",
}


@dataclass(frozen=True, slots=True)
class Naming:
    """The character sets are the insides of a regular expression's brackets."""

    what: str
    shortest: int = 1
    longest: int = 80
    characters: str = _ALPHANUMERIC + "_.-"
    in_words: str = "letters, digits, underscores, periods and hyphens"
    first: str | None = _ALPHANUMERIC
    last: str | None = _ALPHANUMERIC + "_"

    def problem(self, name: str) -> str | None:
        if stranger := re.search(f"[^{self.characters}]", name):
            return f"holds {stranger[0]!r}, and {self.what} may hold only {self.in_words}"
        if not self.shortest <= len(name) <= self.longest:
            limits = f"{self.shortest} to {self.longest}"
            return f"has a length of {len(name)}, and {self.what} has {limits} characters"
        for verb, edge, allowed in (("start", name[0], self.first), ("end", name[-1], self.last)):
            if allowed and not re.match(f"[{allowed}]", edge):
                return f"{verb}s with {edge!r}, and {self.what} must {verb} with {_EDGES[allowed]}"
        return None

    @property
    def advice(self) -> str:
        return f"use {self.shortest} to {self.longest} {self.in_words}"

    def faults(self, at: At, name: str, *, derived: bool = False) -> Iterator[Fault]:
        """With `derived`, `at` is the field that the name is made from."""
        problem = self.problem(name)
        if problem and derived:
            cause = f"the name {name!r} is derived from this field; it {problem}"
            excess = len(name) - self.longest
            change = f"shorten it by {excess} or more" if excess > 0 else "change it"
            yield Fault(at, cause, f"{change}, so that the derived name is valid")
        elif problem:
            edges = (("starting", self.first), ("ending", self.last))
            ends = "".join(f", {verb} with {_EDGES[edge]}" for verb, edge in edges if edge)
            yield Fault(at, f"{name!r} {problem}", self.advice + ends)


_NO_PERIODS = (_ALPHANUMERIC + "_-", "letters, digits, underscores and hyphens")
_HOST = (_ALPHANUMERIC + ".-", "letters, digits, periods and hyphens")

RESOURCE_GROUP = Naming(
    "a resource group's name",
    longest=90,
    characters=r"\w.()-",
    in_words="letters, digits, underscores, periods, parentheses and hyphens",
    first=None,
    last="^.",
)
VNET = Naming("a virtual network's name", 2, 64)
SUBNET = Naming("a subnet's name")
SECURITY_GROUP = Naming("a security group's name")
SECURITY_RULE = Naming("a security rule's name")
ROUTE_TABLE = Naming("a route table's name")
NAT_GATEWAY = Naming("a NAT gateway's name")
PUBLIC_IP = Naming("a public IP's name")
LOAD_BALANCER = Naming("a load balancer's name")
BALANCER_PART = Naming("the name of a load balancer's frontend, pool or rule")
BASTION = Naming("a bastion's name")
PEERING = Naming("a peering's name")
PRIVATE_ENDPOINT = Naming("a private endpoint's name", 2, 64)
PRIVATE_CONNECTION = Naming("a private link connection's name")
DNS_LABEL = Naming(
    "a public IP's DNS label",
    3,
    63,
    "a-z0-9-",
    "lower-case letters, digits and hyphens",
    first="a-z",
    last=_ALPHANUMERIC,
)
NETWORK_INTERFACE = Naming("a network interface's name")
VM = Naming("a virtual machine's name", 1, 64, *_HOST, last=_ALPHANUMERIC)
SCALE_SET = Naming("a scale set's name", 1, 64, *_HOST, last=_ALPHANUMERIC)
DISK = Naming("a disk's name")
AVAILABILITY_SET = Naming("an availability set's name")
MANAGED_CLUSTER = Naming("an AKS cluster's name", 1, 63, *_NO_PERIODS, last=_ALPHANUMERIC)


def is_guid(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text, re.IGNORECASE))


def resource_id(text: str) -> ResourceId | None:
    """An id in any letter case, with or without `azure://`; None if it is no id."""
    try:
        return ResourceId(text[8:] if text.lower().startswith("azure://") else text)
    except ValueError:
        return None


def id_problem(text: str, type: str | None = None) -> str | None:
    """Why this is not the id of a resource in a group, such as a `Microsoft.Compute/images`."""
    found = resource_id(text)
    if found is None or found.group is None or "/providers/" not in found.lower():
        return "is not the id of an Azure resource"
    if type and not found.is_a(type):
        return f"is the id of a {found.type}, not of a {type}"
    return None


def id_form(type: str = "NAMESPACE/TYPE") -> str:
    """How an id of that type is written, for a fix."""
    namespace, *collections = type.split("/")
    path = "".join(f"/{collection}/NAME" for collection in collections)
    return f"/subscriptions/ID/resourceGroups/GROUP/providers/{namespace}{path}"


def id_faults(at: At, text: str, type: str | None = None) -> Iterator[Fault]:
    if problem := id_problem(text, type):
        yield Fault(at, f"{text!r} {problem}", f"write {id_form(type or 'NAMESPACE/TYPE')}")
