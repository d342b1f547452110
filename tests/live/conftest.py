from tests.support.azkube import azkube

__all__ = ["azkube"]
