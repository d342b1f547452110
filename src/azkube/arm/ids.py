"""Azure resource ids. Replies change their letter case, so they compare without it."""

from functools import lru_cache
from urllib.parse import quote

GROUP_TYPE = "Microsoft.Resources/resourceGroups"
SUBSCRIPTION_TYPE = "Microsoft.Resources/subscriptions"


class ResourceId(str):
    """The id of a subscription, a group or a resource.

    It is a string, so it can stand in a JSON body. As a key of a set or a dict, look it up with
    another ResourceId: a plain string hashes with its case. Raises ValueError for malformed text.
    """

    __slots__ = ()

    def __new__(cls, text: str) -> "ResourceId":
        # As a plain string, or the cache would take one spelling for another.
        return super().__new__(cls, _checked(str(text)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and self.lower() == other.lower()

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.lower())

    @classmethod
    def of_subscription(cls, subscription: str) -> "ResourceId":
        return cls(f"/subscriptions/{_segment(subscription)}")

    @classmethod
    def of_group(cls, subscription: str, group: str) -> "ResourceId":
        return cls.of_subscription(subscription).child("resourceGroups", group)

    def resource(self, type: str, name: str) -> "ResourceId":
        """A resource in this scope, such as a network in a group or a role assignment on it."""
        return ResourceId(f"{self}/providers/{type}/{_segment(name)}")

    def child(self, collection: str, name: str) -> "ResourceId":
        """A nested resource: `vnet.child("subnets", "nodes")`."""
        return ResourceId(f"{self}/{collection}/{_segment(name)}")

    @property
    def subscription(self) -> str:
        return self.split("/")[2]

    @property
    def group(self) -> str | None:
        parts = self.split("/")
        return parts[4] if len(parts) > 4 and parts[3].lower() == "resourcegroups" else None

    @property
    def name(self) -> str:
        return self.rpartition("/")[2]

    @property
    def type(self) -> str:
        """For example `Microsoft.Network/virtualNetworks/subnets`, in the case of the id."""
        parts = self.split("/")[1:]
        starts = [i for i in range(0, len(parts), 2) if parts[i].lower() == "providers"]
        if not starts:
            return GROUP_TYPE if self.group else SUBSCRIPTION_TYPE
        return "/".join([parts[starts[-1] + 1], *parts[starts[-1] + 2 :: 2]])

    def is_a(self, type: str) -> bool:
        return self.type.lower() == type.lower()

    @property
    def scope(self) -> "ResourceId | None":
        """What directly holds this: its parent, its group or its subscription."""
        parts = self.split("/")[:-2]
        if len(parts) > 2 and parts[-2].lower() == "providers":
            parts = parts[:-2]
        return ResourceId("/".join(parts)) if len(parts) > 1 else None

    @property
    def ancestors(self) -> "list[ResourceId]":
        """Everything that holds this, nearest first."""
        scope = self.scope
        return [] if scope is None else [scope, *scope.ancestors]

    @property
    def parent(self) -> "ResourceId | None":
        """The resource that a nested one belongs to; None for any other."""
        return self.scope if self.type.count("/") > 1 else None

    @property
    def top(self) -> "ResourceId":
        """The outermost parent, or this itself if it is not nested."""
        parent = self.parent
        return self if parent is None else parent.top

    @property
    def collection(self) -> str:
        """The URL path that lists this resource and its siblings."""
        return self.path.rpartition("/")[0]

    @property
    def path(self) -> str:
        """The id as a URL path, with every name quoted."""
        return quote(self, safe="/")

    @property
    def label(self) -> str:
        """A short name for people: `subnets/nodes`."""
        return "/".join(self.split("/")[-2:])

    def with_lower_case_group(self) -> "ResourceId":
        parts = self.split("/")
        if self.group:
            parts[4] = parts[4].lower()
        return ResourceId("/".join(parts))


@lru_cache(maxsize=8192)
def _checked(text: str) -> str:
    parts = text.strip("/").split("/")
    if (
        parts[0].lower() != "subscriptions"
        or len(parts) % 2
        or any(part in ("", ".", "..") for part in parts)
        or parts[-2].lower() == "providers"
    ):
        raise ValueError(
            f"{text!r} is not an Azure resource id, which has the form "
            "/subscriptions/ID/resourceGroups/GROUP/providers/NAMESPACE/TYPE/NAME"
        )
    return "/" + "/".join(parts)


def _segment(name: str) -> str:
    if "/" in name or name in ("", ".", ".."):
        raise ValueError(f"{name!r} cannot be the name of an Azure resource")
    return name
