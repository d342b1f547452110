from tests.support.azkube import azkube
from tests.support.built import built, built_once, stored

__all__ = ["azkube", "built", "built_once", "stored"]
