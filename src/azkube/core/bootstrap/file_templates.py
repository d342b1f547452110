"""Files with `contentFormat: Template`: Go templates that can read `.controlPlane.version`."""

from collections.abc import Iterator

from azkube.api.errors import UserError
from azkube.api.go_template import TemplateError, render, syntax_error
from azkube.core.bootstrap.cloud_config import ReadSecret
from azkube.core.bootstrap.kubeadm import Json

_FIX = 'mend the template, and write cloud-init\'s own braces as {{ "{{" }}'


def with_templates_run(spec: Json, plane_version: str | None, read_secret: ReadSecret) -> Json:
    """The spec with each such file's result as its content."""
    files = list(spec.get("files", []))
    for index, file in _templates(spec):
        text = file.get("content", "")
        try:
            if source := file.get("contentFrom", {}).get("secret"):
                held = read_secret(source["name"], source["key"])
                text = held if isinstance(held, str) else held.decode()
            content = render(text, _data(plane_version))
        except (TemplateError, UnicodeDecodeError) as error:
            # The engine's words can quote the text, which is secret if a Secret holds it.
            place = f" at its line {line}" if (line := getattr(error, "line", None)) else ""
            raise UserError(
                f"the content of {file['path']} fails as a Go template",
                cause=f"its Secret's text has a fault{place}" if source else str(error),
                field=f"files[{index}]",
                fix=_FIX,
                reason="InvalidTemplate",
            ) from None
        files[index] = {k: v for k, v in file.items() if k != "contentFrom"} | {"content": content}
    return {**spec, "files": files} if files else spec


def template_faults(spec: Json, version: str | None) -> Iterator[tuple[str, str, str]]:
    """Field, cause and fix for each that is certain to fail."""
    for index, file in _templates(spec):
        if file.get("encoding"):
            cause = "a template is run before its file is decoded, so this one would do nothing"
            yield f"files[{index}].contentFormat", cause, "write the content as plain text"
            continue
        try:
            render(file.get("content", ""), _data(version or "v1.0.0"))
        except TemplateError as error:
            # Without a version to go by, only a fault that no version could cure is certain.
            if version or syntax_error(file.get("content", "")):
                yield f"files[{index}].content", f"it fails as a Go template: {error}", _FIX


def _templates(spec: Json) -> Iterator[tuple[int, Json]]:
    files = enumerate(spec.get("files", []))
    return ((index, file) for index, file in files if file.get("contentFormat") == "Template")


def _data(plane_version: str | None) -> Json:
    return {"controlPlane": {"version": plane_version}} if plane_version else {}
