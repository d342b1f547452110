"""An object as an API server sends it, in the form that the models read."""

from azkube.api.base import Json, Object
from azkube.api.kinds import from_json, model_for
from azkube.api.round_trip import convert
from azkube.store.kubernetes.bodies import from_server


def in_hub(body: Json) -> Json:
    """Raises ValueError."""
    return convert(body, model_for(body["kind"]).api_version())


def modelled(hub: Json) -> Object:
    """Raises ValueError. A status that the model cannot read is left out."""
    body = from_server(hub)
    try:
        return from_json(body)
    except ValueError:
        return from_json({key: value for key, value in body.items() if key != "status"})
