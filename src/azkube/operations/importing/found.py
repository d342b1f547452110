"""An existing cluster in ARM's shape, and a way to read it that remembers what was not read."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from azkube.api.base import Model
from azkube.arm.ids import ResourceId
from azkube.operations.importing.credentials import holds_secret, is_secret
from azkube.store.protocol import Json

CLUSTER_TYPE = "Microsoft.ContainerService/managedClusters"


@dataclass
class Found:
    id: ResourceId
    cluster: Json = field(repr=False)
    pools: list[Json] = field(repr=False)
    """Each as in `agentPoolProfiles`: its properties and its name."""
    ranges: dict[ResourceId, list[str]] = field(default_factory=dict)
    """The address ranges of those networks and subnets that the source knows."""
    companions: list[str] = field(default_factory=list)
    """What belongs to the cluster but is a resource of its own, in words."""
    secrets: Collection[str] = field(default=(), repr=False)


class Settings:
    """A nested document whose values are taken out, so that none is dropped without a word."""

    def __init__(self, document: Json, secrets: Collection[str] = ()) -> None:
        self._document = document
        self.secrets = secrets
        self._withheld: list[str] = []
        self._taken: set[str] = set()

    def peek(self, path: str) -> Any:
        value: Any = self._document
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def take(self, path: str, usual: Any = None) -> Any:
        """The value at a dotted path, or None if it is the usual one."""
        self._taken.add(path)
        value = self.peek(path)
        return None if value == usual else value

    def take_harmless(self, path: str) -> dict[str, str]:
        """A map of free text, without the entries that seem to hold a secret."""
        harmless = {}
        for key, given in (self.take(path) or {}).items():
            if not is_secret(key, value := given or "", self.secrets):
                harmless[key] = value
            else:
                name = "(name withheld)" if holds_secret(key, self.secrets) else key
                self._withheld.append(f"{path}.{name}, which seems to hold a secret")
        return harmless

    def take_as(self, path: str, model: type[Model]) -> Json | None:
        """A block that the manifest spells as ARM does, but for letter case and hyphens.

        It is taken whole or not at all: the model's default would overwrite a value left out.
        """
        block = self.peek(path) or {}
        fields = {_plain(name): (f.alias or name, f) for name, f in model.model_fields.items()}
        known = {key: fields[_plain(key)] for key in block if _plain(key) in fields}
        written = {
            alias: block[key]
            for key, (alias, spec) in known.items()
            if block[key] not in (None, "", [], spec.default)
        }
        try:
            model.model_validate(written)
        except ValidationError:
            return None
        self._taken.update(f"{path}.{key}" for key in known)
        return written

    def left(self, ignored: Collection[str], usual: Mapping[str, Any]) -> list[str]:
        """The paths of what is set and was not taken. Never values, which may be secrets."""
        return [*self._left(self._document, "", {*self._taken, *ignored}, usual), *self._withheld]

    def _left(
        self, block: Json, at: str, done: set[str], usual: Mapping[str, Any]
    ) -> Iterator[str]:
        for key, value in block.items():
            path = at + key
            if path in done or value in (None, "", [], {}) or value == usual.get(path, False):
                continue
            if isinstance(value, dict):
                inner = list(self._left(value, f"{path}.", done, usual))
                is_split = any(each.startswith(f"{path}.") for each in done)
                yield from inner if is_split or not inner else [path]
            else:
                yield path


def _plain(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def pruned(document: Json) -> Json:
    """Without the keys that say nothing. Empty text stays, since a label may have no value."""
    cleaned = {k: pruned(v) if isinstance(v, dict) else v for k, v in document.items()}
    return {key: value for key, value in cleaned.items() if value not in (None, [], {})}


def own_tags(tags: Mapping[str, str] | None) -> dict[str, str]:
    """Without the marks of AKS and of an earlier owner."""
    marks = ("sigs.k8s.io_cluster-api-provider-azure_", "azkube", "aks-managed-")
    return {key: value for key, value in (tags or {}).items() if not key.lower().startswith(marks)}
