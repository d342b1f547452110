"""Judge a machine's customData as the machine would: jinja, cloud-init's schema, then kubeadm."""

import base64
import copy
import functools
import gzip
import json
import re
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import unquote_to_bytes

import jinja2
import jsonschema
import yaml

from tests.support.programs import Programs

HOST_NAME = "node-0"
HEADER = "## template: jinja\n#cloud-config\n"
OLDEST_MINOR = 33  # That the pinned kubeadm will configure.


def on_machine(custom_data):
    """The cloud-config that is left once cloud-init has filled in the host name."""
    return copy.deepcopy(_read(custom_data))


@functools.lru_cache(maxsize=16)
def _read(custom_data):
    assert custom_data.startswith(HEADER)
    template = jinja2.Template(
        custom_data.partition("\n")[2], trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    return yaml.safe_load(template.render(ds={"meta_data": {"local_hostname": HOST_NAME}}))


def files(custom_data):
    return {file["path"]: file for file in on_machine(custom_data)["write_files"]}


def ignition_files(custom_data):
    """The bytes of each file that an Ignition configuration holds in itself."""

    def read(resource):
        head, _, body = resource["source"].partition(",")
        data = base64.b64decode(body) if head.endswith("base64") else unquote_to_bytes(body)
        return gzip.decompress(data) if resource.get("compression") == "gzip" else data

    return {
        file["path"]: b"".join(
            read(each)
            for each in (file.get("contents"), *file.get("append", ()))
            if each and each["source"].startswith("data:")
        )
        for file in json.loads(custom_data)["storage"]["files"]
    }


def check_ignition(custom_data):
    """An unknown key is only a warning, so it must say nothing at all."""
    command = [Programs().ignition_validate, "-"]
    verdict = subprocess.run(command, input=custom_data, capture_output=True, text=True)
    assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")


def check_format(custom_data):
    (check_ignition if custom_data.startswith("{") else check_cloud_init)(custom_data)


def kubeadm_text(custom_data):
    if custom_data.startswith("{"):
        text = ignition_files(custom_data)["/etc/kubeadm.yml"].decode()
        return text.replace("@@HOSTNAME@@", HOST_NAME)
    (text,) = [f["content"] for p, f in files(custom_data).items() if p.startswith("/run/kubeadm/")]
    return text


def kubeadm_documents(custom_data):
    return {each["kind"]: each for each in yaml.safe_load_all(kubeadm_text(custom_data))}


@functools.cache
def _schema(path):
    return json.loads(path.read_text())


def check_cloud_init(custom_data, programs=None):
    schema = _schema((programs or Programs()).cloud_init_schema)
    config = on_machine(custom_data)
    jsonschema.Draft4Validator(schema).validate(config)
    # The schema lets an unknown top-level key pass.
    known = {key for part in schema["$defs"].values() for key in part.get("properties", {})}
    assert config.keys() <= known, f"cloud-init has no {config.keys() - known}"


def check_kubeadm(custom_data, programs=None):
    """An older kubernetesVersion is raised to one that the pinned kubeadm accepts."""
    text = re.sub(
        r'(?m)^(kubernetesVersion: "?v1\.)(\d+)',
        lambda match: f"{match[1]}{max(int(match[2]), OLDEST_MINOR)}",
        kubeadm_text(custom_data),
    )
    verdict = _validate((programs or Programs()).kubeadm, text)
    assert verdict.returncode == 0, verdict.stderr


@functools.cache
def _validate(kubeadm, text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kubeadm.yaml")
        path.write_text(text)
        command = [kubeadm, "config", "validate", "--config", path]
        # Without a version in the file, kubeadm would ask the internet for the newest.
        assert "kind: JoinConfiguration" in text or "\nkubernetesVersion: " in text
        return subprocess.run(command, capture_output=True, text=True)
