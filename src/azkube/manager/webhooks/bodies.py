"""An object as an API server sends it, in the form that the models read."""

from azkube.api.base import Json, Object, ObjectMeta
from azkube.api.kinds import from_json, model_for
from azkube.api.round_trip import convert

_METADATA = {field.alias for field in ObjectMeta.model_fields.values()}


def in_hub(body: Json) -> Json:
    """Raises ValueError."""
    return convert(body, model_for(body["kind"]).api_version())


def modelled(hub: Json) -> Object:
    """Raises ValueError. A status that the model cannot read is left out."""
    metadata = {key: value for key, value in hub["metadata"].items() if key in _METADATA}
    body = hub | {"metadata": metadata}
    try:
        return from_json(body)
    except ValueError:
        return from_json({key: value for key, value in body.items() if key != "status"})
