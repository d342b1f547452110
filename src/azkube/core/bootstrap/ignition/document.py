"""A machine's Ignition configuration. The paths and the unit are Cluster API's, so that commands
and drop-ins written for it work unchanged.
"""

import json

from azkube.core.bootstrap.cloud_config import ReadSecret
from azkube.core.bootstrap.ignition import clc, parts, setup
from azkube.core.bootstrap.kubeadm import Json

VERSION = "3.3.0"
CONFIG_PATH = "/etc/kubeadm.yml"
HOST_NAME = "@@HOSTNAME@@"
_SCRIPT_PATH = "/etc/kubeadm.sh"
_UNIT = f"""\
[Unit]
Description=kubeadm
ConditionPathExists={CONFIG_PATH}
After=network.target
[Service]
Type=oneshot
ExecStart=/bin/bash {_SCRIPT_PATH}
[Install]
WantedBy=multi-user.target
"""


def additional_config(spec: Json) -> clc.Translation:
    given = spec.get("ignition", {}).get("containerLinuxConfig", {})
    return clc.translate(given.get("additionalConfig", ""))


def document(
    spec: Json, command: str, kubeadm: str, files: list[Json], read_secret: ReadSecret
) -> str:
    """`command` runs kubeadm, and `kubeadm` is the text of its configuration."""
    naming = f'sed -i "s/{HOST_NAME}/$(uname -n)/g" {CONFIG_PATH}'
    script = [
        "#!/bin/bash",
        "set -e",
        *spec.get("preKubeadmCommands", []),
        # After the person's commands, which may have put another name in its place.
        *([naming] if HOST_NAME in kubeadm else []),
        command,
        "mkdir -p /run/cluster-api",
        "echo success > /run/cluster-api/bootstrap-success.complete",
        # Without the file, the unit does not run again at the next boot.
        f"mv {CONFIG_PATH} /tmp/",
        *spec.get("postKubeadmCommands", []),
    ]
    own_files = [
        parts.text_file(_SCRIPT_PATH, script, 0o700),
        parts.file(CONFIG_PATH, parts.inline(kubeadm.encode()), 0o600),
    ]
    config = parts.merged(
        {"ignition": {"version": VERSION}},
        setup.machine_setup(spec, files, read_secret),
        {
            "storage": {"files": own_files},
            "systemd": {"units": [{"name": "kubeadm.service", "enabled": True, "contents": _UNIT}]},
        },
        additional_config(spec).config,
    )
    return json.dumps(config, separators=(",", ":"), ensure_ascii=False)
