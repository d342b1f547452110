"""Defaulting, validation and conversion for an API server, from the rules of `check`."""

from azkube.manager.webhooks.registration import client_config, configurations
from azkube.manager.webhooks.server import serve

__all__ = ["client_config", "configurations", "serve"]
