"""Finds the rules. Importing is most of a check's time, so a group loads only when it has work."""

import pkgutil
from collections.abc import Callable, Collection
from functools import cache
from importlib import import_module

from azkube.check.rule import Page

_TOPOLOGY = (
    "ClusterClass",
    "ClusterResourceSet",
    "ClusterResourceSetBinding",
    "MachineDrainRule",
    "MachineHealthCheck",
)
_OFFLINE_GROUPS: dict[str, Callable[[str], bool]] = {
    "capi": lambda kind: True,
    "topology": lambda kind: kind in _TOPOLOGY,
    "network": lambda kind: kind.startswith("AzureCluster"),
    "machines": lambda kind: kind.startswith("AzureMachine"),
    "aks": lambda kind: kind.startswith(("AzureManaged", "AzureASOManaged")),
}
GROUPS = ("reading", *_OFFLINE_GROUPS, "online", "refusals")


@cache
def pages_in(group: str) -> list[Page]:
    """Every rule that a module of `check.rules.<group>` declares at its top level."""
    root = import_module(f"azkube.check.rules.{group}")
    inside = pkgutil.iter_modules(getattr(root, "__path__", []), f"{root.__name__}.")
    modules = [root, *(import_module(module.name) for module in inside)]
    found = (value for module in modules for value in vars(module).values())
    return list({page.name: page for page in found if isinstance(page, Page)}.values())


def offline_pages(kinds: Collection[str]) -> list[Page]:
    groups = [group for group, covers in _OFFLINE_GROUPS.items() if any(map(covers, kinds))]
    # An AKS cluster has an identity too, and the group's other modules are all about these kinds.
    if {"AzureCluster", "AzureClusterTemplate"}.isdisjoint(kinds):
        groups = ["network.identity" if group == "network" else group for group in groups]
    return [page for group in groups for page in pages_in(group)]


def find_page(name: str) -> Page | None:
    """Imports no more groups than it takes."""
    return next((page for group in GROUPS for page in pages_in(group) if page.name == name), None)


def all_pages() -> dict[str, Page]:
    return {page.name: page for group in GROUPS for page in pages_in(group)}
