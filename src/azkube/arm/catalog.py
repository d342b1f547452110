"""Sizes, zones, image versions and quotas. Each is fetched once for all who ask."""

import re
from urllib.parse import quote

from azkube.arm.cache import Cache
from azkube.arm.client import Client, url_of
from azkube.arm.resource import Json
from azkube.arm.skus import Sku, Usage

_COMPUTE = "Microsoft.Compute"


class Catalog:
    """Lists of versions are oldest first, and empty if there is no such image."""

    def __init__(self, client: Client, subscription: str) -> None:
        self._client = client
        self._subscription = subscription
        settings = client.settings
        self._skus = Cache[list[Sku]](client.clock, settings.catalog_ttl)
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
        location = _plain(location)

        async def fetch() -> list[Sku]:
            literal = location.replace("'", "''")
            query = {"$filter": f"location eq '{literal}'"}
            url = url_of(self._path(_COMPUTE, "skus"), f"{_COMPUTE}/skus", query)
            return [
                Sku.shared(body, location)
                for body in await self._client.pages(url)
                if location in map(_plain, body.get("locations") or ())
            ]

        return await self._skus.get(location, fetch)

    async def vm_size(self, location: str, name: str) -> Sku | None:
        sizes = await self._of_type(location, "virtualMachines")
        return next((sku for sku in sizes if sku.name.lower() == name.lower()), None)

    async def zones(self, location: str) -> list[str]:
        """The zones in which this subscription can have some VM size."""
        sizes = await self._of_type(location, "virtualMachines")
        return sorted({zone for sku in sizes for zone in sku.zones})

    async def fault_domains(self, location: str) -> int | None:
        """The most that an availability set with managed disks can have."""
        for sku in await self._of_type(location, "availabilitySets"):
            if sku.name == "Aligned" and (count := sku.number("MaximumPlatformFaultDomainCount")):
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

    async def _of_type(self, location: str, resource_type: str) -> list[Sku]:
        return [sku for sku in await self.skus(location) if sku.resource_type == resource_type]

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
