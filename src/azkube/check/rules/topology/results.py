"""What shows only once a class's patches have been applied for a cluster."""

from azkube.check.rule import Page

INVALID_RESULT = Page(
    "invalid-patch-result",
    "error",
    """A class's templates and patches give a cluster no valid object.

A Go template fails or prints no YAML, a variable has no value, or the result has a field or a type
that its kind does not allow. Cluster API takes the manifest, and then builds nothing. Where the
objects can be made, all other rules run on them, and point at the template, patch or variable.""",
)
