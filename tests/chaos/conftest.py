from tests.support.azkube import azkube  # noqa: F401
