"""Go templates: the same text as the real helm's engine gives, and no way out of their bounds."""

import json
import subprocess

import pytest
import yaml

from azkube.api.go_template import TemplateError, render
from tests.support.yamls import load_all

MACHINE = {"infrastructureRef": {"name": "demo-machine"}}
DATA = {
    "name": "Démo-cluster",
    "cidrs": ["10.0.0.0/16", "fd00::/56"],
    "labels": {"b": "2", "a": "1"},
    "on": True,
    "count": 3,
    "empty": "",
    "version": "v1.34.3",
    "builtin": {
        "cluster": {"name": "demo", "namespace": "default"},
        "controlPlane": {"version": "v1.34.3", "name": "demo-plane", "machineTemplate": MACHINE},
        "machineDeployment": {"version": "v1.34.3", "topologyName": "md-0", **MACHINE},
    },
}
TEMPLATES = [
    '{{ eq .missing "a" }} {{ ne .missing 1 }} {{ eq .on .missing true }} {{ eq .no .nor }}',
    "{{ .no | default 1 }} {{ empty .no }} {{ toJson .no }} {{ quote .no }} {{ int .no }}",
    '{{ gt .count 1.0 }} {{ eq .count 2.0 3.0 }} {{ le (int .count) 2 }} {{ lt "a" .version }}',
    '{{ printf "%d%% %.0f %5.1f %v %v" 1 .count .count .count .missing }}',
    '{{ .cidrs | join "," }} {{ index .cidrs 1 }} {{ len .cidrs }} {{ .cidrs }} {{ .labels }}',
    "a:{{range $i, $c := .cidrs }}\n- {{ $i }}: {{ $c | quote }}{{end}}",
    "{{ range $k, $v := .labels }}{{ $k }}={{ $v }};{{ else }}none{{ end }}",
    "a \n{{- if and .on .empty }} x {{- else if or .empty .name -}} y {{ end }}{{/* c */}}",
    '{{ hasKey .labels "a" }} {{ .empty | default "d" }} {{ ternary "y" "n" .on }}',
    '{{ .version | trimPrefix "v" | trimSuffix ".3" }} {{ .name | upper | trunc 3 }}',
    '{{ semverCompare ">=1.30.0-0" .version }} {{ (semver .version).Minor }}',
    '{{ printf "%s-%03d %q %v" .name 7 "a" .on }} {{ add 1 2 | mul 4 }}',
    "{{ toJson .labels }} {{ .name | b64enc }} {{ sha256sum .name }}{{ .name | nindent 2 }}",
    '{{ regexReplaceAll "^v(\\\\d+)\\\\.(\\\\d+).*" .version "${1}-${2}" }} {{ until 3 }}',
    '{{ with .labels }}{{ .a }}{{ $.name }}{{ end }} {{ dig "x" "y" "z" .labels }}',
    '{{ $d := dict "a" 1 }}{{ $_ := set $d "b" (list 1 "x") }}{{ toPrettyJson $d }}',
]


def templates_in(value):
    if isinstance(value, str) and "{{" in value and "ds.meta_data" not in value:
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from templates_in(each)


def by_helm(helm, folder, templates, data):
    (folder / "templates").mkdir()
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: t, version: 1.0.0}")
    (folder / "values.yaml").write_text(json.dumps(data))
    defined = "".join(f'{{{{ define "t{i}" }}}}{t}{{{{ end }}}}' for i, t in enumerate(templates))
    (folder / "templates/_all.tpl").write_text(defined)
    lines = [f't{i}: {{{{ include "t{i}" .Values | toJson }}}}' for i in range(len(templates))]
    (folder / "templates/out.yaml").write_text("\n".join(lines))
    env = {"HOME": str(folder)}
    done = subprocess.run([helm, "template", folder], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(yaml.safe_load(done.stdout).values())


def test_it_gives_what_helm_gives(programs, tmp_path):
    expected = by_helm(programs.helm, tmp_path, TEMPLATES, DATA)
    assert [render(each, DATA) for each in TEMPLATES] == expected


def test_upstreams_class_patches_give_what_helm_gives(programs, shared, tmp_path):
    files = sorted(shared.rglob("*clusterclass*.yaml"))
    patches = [
        patch
        for path in files
        for obj in load_all(path.read_text())
        if obj["kind"] == "ClusterClass"
        for patch in obj["spec"].get("patches", [])
    ]
    templates = sorted(set(templates_in(patches)))
    assert templates
    expected = by_helm(programs.helm, tmp_path, templates, DATA)
    # helm blanks what Go prints for a missing field.
    assert [render(each, DATA).replace("<no value>", "") for each in templates] == expected


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("a\n{{ if }}", "line 2: "),
        ("a\n\n{{ index .cidrs 4 }}", "line 3: .*out of range"),
        ("{{ nothing 1 }}", "not defined"),
        ('{{ env "HOME" }}', "env is not offered"),
        ('{{ getHostByName "localhost" }}', "getHostByName is not offered"),
        ("{{ now }}", "now is not offered"),
        ("{{ randInt 1 9 }}", "randInt is not offered"),
        ("{{ .name.upper }}", "has no fields"),
        ("{{ .cidrs.__class__ }}", "has no fields"),
        ('{{ repeat 4000000000 "a" }}', "more than 2000000"),
        ("{{ until 4000000000 }}", "more than 2000000"),
        ('{{ $x := "a" }}{{ range 99 }}{{ $x = print $x $x }}{{ end }}', "more than 2000000"),
        ('{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}', "depth"),
        ('{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ $d }}', "deep|recursion"),
    ],
)
def test_a_fault_is_told_in_words(template, words):
    with pytest.raises(TemplateError, match=words):
        render(template, DATA)


def test_a_template_cannot_change_its_data():
    assert render('{{ $_ := unset .labels "a" }}{{ .labels }}', DATA) == "map[b:2]"
    assert "a" in DATA["labels"]
