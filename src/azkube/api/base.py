"""What every model shares: upstream's JSON names, an API server's strict types, and metadata.

A field is `None` only where being absent means something of its own. Any other list, map,
sub-object or name starts out empty, and is left out of the JSON while it stays so.
"""

from functools import cache
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

Json = dict[str, Any]
_FROM_JSON = object()
_SCALARS = frozenset({str, int, bool, float, type(None)})

_INITIALISMS = {
    word.lower(): word
    for word in (
        *("API", "CA", "DNS", "FS", "GB", "ID", "IDs", "IP", "IPs", "LB", "QPS"),
        *("SANs", "SSD", "TLS", "URI", "URL", "UUID", "VM"),
    )
}


def json_name(attribute: str) -> str:
    """Go's spelling of a name: `api_server_lb` is `apiServerLB`."""
    first, *rest = attribute.split("_")
    return first + "".join(_INITIALISMS.get(word, word.capitalize()) for word in rest)


def many(limit: int | None = None) -> Any:
    """A list of at most `limit` items, for which absent and empty mean the same."""
    # pydantic reads each factory's signature, which is slow for a built-in such as `list`.
    return Field(default_factory=_no_items, max_length=limit)


def mapping() -> Any:
    """A map for which absent and empty mean the same."""
    return Field(default_factory=_no_entries)


def _no_items() -> list[Any]:
    return []


def _no_entries() -> Json:
    return {}


def part(model: type["Model"]) -> Any:
    """A sub-object for which absent and empty mean the same."""
    # Calling the class would build a validator for each sub-model, which slows start-up.
    return Field(default_factory=lambda: _blank(model).__deepcopy__())


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=json_name,
        populate_by_name=True,
        extra="forbid",
        strict=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        """As another model's field, defer to this class's own validator.

        That is built once, and only if the input has such a part. pydantic would build it anew
        inside every kind and version, which is most of a short command's time.
        """
        if handler.field_name is None:
            return handler(source)
        return core_schema.with_info_plain_validator_function(
            cls._validate_part, metadata={"pydantic_js_annotation_functions": [cls._describe_part]}
        )

    @classmethod
    def _validate_part(cls, value: Any, info: core_schema.ValidationInfo) -> Any:
        return cls.__pydantic_validator__.validate_python(
            value, context=info.context, by_name=info.context is not _FROM_JSON, by_alias=True
        )

    @classmethod
    def _describe_part(cls, _: CoreSchema, handler: Any) -> Any:
        cls.model_rebuild()
        return handler.generate_json_schema.generate_inner(cls.__pydantic_core_schema__)

    def to_json(self) -> Json:
        """A fresh dict under upstream's names. Empty, so false, if nothing is set."""
        data = {}
        values = self.__dict__
        for attribute, name, omit_empty in _layout(type(self)):
            value = values[attribute]
            if value is None or (omit_empty and not value):
                continue
            if type(value) not in _SCALARS:
                value = _plain(value)
            if value or not omit_empty:
                data[name] = value
        return data

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """Models are trees of JSON values, so they need none of `copy.deepcopy`'s bookkeeping."""
        copy = object.__new__(type(self))
        values = self.__dict__.copy()
        for attribute, value in values.items():
            if type(value) not in _SCALARS:
                values[attribute] = _copy(value)
        put = object.__setattr__
        put(copy, "__dict__", values)
        put(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__.copy())
        put(copy, "__pydantic_extra__", _copy(self.__pydantic_extra__))
        put(copy, "__pydantic_private__", _copy(self.__pydantic_private__))
        return copy


def _copy(value: Any) -> Any:
    kind: type = type(value)
    if kind in _SCALARS:
        return value
    if isinstance(value, list):
        return [_copy(item) for item in value] if value else []
    if isinstance(value, dict):
        return {key: _copy(item) for key, item in value.items()} if value else {}
    return value.__deepcopy__() if _is_model(kind) else value


@cache
def _is_model(kind: type) -> bool:
    """Remembered, since `isinstance` goes through pydantic's metaclass, which is slow."""
    return issubclass(kind, Model)


@cache
def _blank(model: type[Model]) -> Model:
    return model.model_construct()


@cache
def _layout(model: type[Model]) -> list[tuple[str, str, bool]]:
    return [
        (name, field.alias or name, field.default_factory is not None or field.default == "")
        for name, field in model.model_fields.items()
    ]


def _plain(value: Any) -> Any:
    kind: type = type(value)
    if kind in _SCALARS:
        return value
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value.to_json() if _is_model(kind) else value


class OwnerReference(Model):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool | None = None
    block_owner_deletion: bool | None = None


class ObjectMeta(Model):
    name: str
    namespace: str = "default"
    labels: dict[str, str] = mapping()
    annotations: dict[str, str] = mapping()
    finalizers: list[str] = many()
    owner_references: list[OwnerReference] = many()
    uid: str | None = None
    resource_version: str | None = None
    generation: int | None = None
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None


class Object(Model):
    """A whole Kubernetes object. Its class stands for its `apiVersion` and `kind`."""

    GROUP: ClassVar[str]
    VERSION: ClassVar[str]
    KIND: ClassVar[str]

    metadata: ObjectMeta

    @classmethod
    def api_version(cls) -> str:
        return f"{cls.GROUP}/{cls.VERSION}" if cls.GROUP else cls.VERSION

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def ref(self) -> str:
        return f"{self.KIND}/{self.metadata.name}"

    def to_json(self) -> Json:
        return {"apiVersion": self.api_version(), "kind": self.KIND, **super().to_json()}

    @classmethod
    def from_json(cls, data: Json) -> Self:
        """Read JSON in this class's own version. Raises pydantic's `ValidationError`."""
        fields = {key: value for key, value in data.items() if key not in ("apiVersion", "kind")}
        return cls.model_validate(fields, by_alias=True, by_name=False, context=_FROM_JSON)
