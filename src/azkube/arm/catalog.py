"""Sizes, zones, image versions and quotas. Each is fetched once for all who ask."""

import re
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from azkube.arm.cache import Cache
from azkube.arm.client import Client, url_of
from azkube.arm.resource import Json
from azkube.arm.skus import Sku, Usage

_COMPUTE = "Microsoft.Compute"


@dataclass
class _Offer:
    """A region's list. It has about a thousand sizes, and every machine's reconcile asks it."""

    skus: list[Sku]

    @cached_property
    def sizes(self) -> dict[str, Sku]:
        sizes = (sku for sku in reversed(self.skus) if sku.resource_type == "virtualMachines")
        return {sku.name.lower(): sku for sku in sizes}

    @cached_property
    def zones(self) -> set[str]:
        sizes = (sku for sku in self.skus if sku.resource_type == "virtualMachines")
        return {zone for sku in sizes for zone in sku.zones}


class Catalog:
    """Lists of versions are oldest first, and empty if there is no such image."""

    def __init__(self, client: Client, subscription: str) -> None:
        self._client = client
        self._subscription = subscription
        settings = client.settings
        self._skus = Cache[_Offer](client.clock, settings.catalog_ttl)
        self._images = Cache[list[Json]](client.clock, settings.catalog_ttl)
        self._usages = Cache[list[Json]](client.clock, settings.list_ttl)

    def close(self) -> None:
        for cache in (self._skus, self._images, self._usages):
            cache.close()

    def forget_answers(self) -> None:
        """But for the sizes, which are slow to list and seldom change."""
        self._images.clear()
        self._usages.clear()

    async def skus(self, location: str) -> list[Sku]:
        return (await self._offer(location)).skus

    async def _offer(self, location: str) -> _Offer:
        location = _plain(location)

        async def fetch() -> _Offer:
            literal = location.replace("'", "''")
            query = {"$filter": f"location eq '{literal}'"}
            url = url_of(self._path(_COMPUTE, "skus"), f"{_COMPUTE}/skus", query)
            bodies = await self._client.pages(url)
            here = (each for each in bodies if location in map(_plain, each.get("locations") or ()))
            return _Offer([Sku.shared(body, location) for body in here])

        return await self._skus.get(location, fetch)

    async def vm_size(self, location: str, name: str) -> Sku | None:
        return (await self._offer(location)).sizes.get(name.lower())

    async def zones(self, location: str) -> list[str]:
        """The zones in which this subscription can have some VM size."""
        return sorted((await self._offer(location)).zones)

    async def fault_domains(self, location: str) -> int | None:
        """The most that an availability set with managed disks can have."""
        for sku in await self.skus(location):
            is_aligned = sku.resource_type == "availabilitySets" and sku.name == "Aligned"
            if is_aligned and (count := sku.number("MaximumPlatformFaultDomainCount")):
                return int(count)
        return None

    async def community_image_versions(self, location: str, gallery: str, image: str) -> list[str]:
        path = self._in(location, "communityGalleries", gallery, "images", image, "versions")
        return await self._versions(url_of(path, f"{_COMPUTE}/communityGalleries"))

    async def marketplace_image_versions(
        self, location: str, publisher: str, offer: str, sku: str
    ) -> list[str]:
        image = ("artifacttypes", "vmimage", "offers", offer, "skus", sku, "versions")
        path = self._in(location, "publishers", publisher, *image)
        return await self._versions(url_of(path, _COMPUTE))

    async def usages(self, location: str, namespace: str = _COMPUTE) -> list[Usage]:
        url = url_of(self._path(namespace, "locations", _plain(location), "usages"), namespace)
        return [
            Usage(
                each["name"]["value"],
                each["name"].get("localizedValue") or each["name"]["value"],
                int(each["currentValue"]),
                int(each["limit"]),
            )
            for each in await self._usages.get(url, lambda: self._client.pages(url))
        ]

    async def _versions(self, url: str) -> list[str]:
        found = await self._images.get(url, lambda: self._client.pages(url))
        names = (each["name"] for each in found)
        return sorted(names, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])

    def _in(self, location: str, *names: str) -> str:
        return self._path(_COMPUTE, "locations", _plain(location), *names)

    def _path(self, *names: str) -> str:
        parts = ("subscriptions", self._subscription, "providers", *names)
        return "".join(f"/{quote(part, safe='')}" for part in parts)


def _plain(location: str) -> str:
    return location.replace(" ", "").lower()
