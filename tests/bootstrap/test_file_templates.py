"""Files whose content is a Go template."""

import pytest

from azkube.api.errors import UserError

FROM_SECRET = {"contentFrom": {"secret": {"name": "s", "key": "k"}}}
TEXT = "plane={{ if .controlPlane }}{{ .controlPlane.version }}{{ else }}unknown{{ end }}"


def spec(**file):
    return {"files": [{"path": "/etc/a", "contentFormat": "Template", **file}]}


@pytest.mark.parametrize("source", [{"content": TEXT}, FROM_SECRET])
@pytest.mark.parametrize(("version", "expected"), [("v1.35.2", "v1.35.2"), (None, "unknown")])
def test_it_reads_the_control_planes_version(render, source, version, expected):
    data = render("worker", spec(**source), secret=TEXT, plane_version=version)
    assert f"plane={expected}" in data


def test_a_fault_in_a_secret_is_placed_but_not_quoted(render):
    with pytest.raises(UserError, match="at its line 2") as raised:
        render("worker", spec(**FROM_SECRET), secret="a\n{{ hush }}")
    assert "hush" not in str(raised.value)


def test_an_encoded_template_is_refused(render):
    with pytest.raises(UserError, match="contentFormat"):
        render("worker", spec(content="YQ==", encoding="base64"))
