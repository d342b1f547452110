"""The size of a machine's bootstrap data, which Azure takes as customData."""

from collections.abc import Callable, Iterator

from azkube.api.base import Json
from azkube.api.errors import UserError
from azkube.api.kubernetes import Secret
from azkube.check.clusters import WorkerGroup, worker_groups
from azkube.check.rule import Fault, rule
from azkube.check.rules.capi.missing_objects import AZURE_JSON
from azkube.check.rules.capi.subjects import Kubeadm, kubeadm_configs
from azkube.check.world import World

LIMIT = 65_535
MARGIN = 1_500
"""The most by which an estimate is off: names, azure.json and keys vary in length."""

# What rendering adds, in bytes: kubeadm's command and file, azure.json, and the four key pairs.
_FRAME = 900
_AZURE_JSON = 900
_KEY_PAIRS = {
    "RSA-2048": 11_900,
    "RSA-3072": 16_400,
    "RSA-4096": 21_000,
    "ECDSA-P256": 3_500,
    "ECDSA-P384": 4_100,
}
_JOIN = ("joinConfiguration",)
# Less than this stays under the limit with the largest keys, however short its lines.
_SURELY_SMALL = 10_000


@rule("custom-data-too-large", on=kubeadm_configs)
def custom_data_too_large(config: Kubeadm, world: World) -> Iterator[Fault]:
    """A machine's bootstrap data would be more than the 65,535 bytes that Azure takes.

    Files and commands all travel in it, and on a control plane the cluster's keys too. The size
    is an estimate, without Secrets that are not in the input; close to the limit it is a warning.
    """
    sizes = {field: len(str(value).encode()) for field, value in config.spec.to_json().items()}
    for source in (file.content_from for file in config.spec.files):
        if source:
            sizes["files"] += len(_read(source.secret.name, source.secret.key, config, world))
    if sum(sizes.values()) < _SURELY_SMALL or (size := estimate(config, world)) <= LIMIT - MARGIN:
        return
    yield Fault(
        config.at / max(sizes, key=lambda field: sizes[field]),
        f"the bootstrap data would be about {size:,} bytes, and Azure takes {LIMIT:,}",
        "have additionalConfig download large files, or put them in the image"
        if config.spec.format == "ignition"
        else "compress large files (encoding: gzip+base64), or put them in the image",
        None if size > LIMIT + MARGIN else "warning",
    )


@rule("bootstrap-secret-too-large", on=worker_groups)
def bootstrap_secret_too_large(group: WorkerGroup, world: World) -> Iterator[Fault]:
    """A Secret of ready-made bootstrap data holds more than the 65,535 bytes that Azure takes.

    Azure refuses to create the machine.
    """
    name = group.machine.bootstrap.data_secret_name or ""
    secret = world.get(Secret, group.obj.namespace, name)
    if secret and (size := len(secret.binary("value") or b"")) > LIMIT:
        cause = f"Secret {name} holds {size:,} bytes, and Azure takes {LIMIT:,}"
        yield Fault(group.at / "bootstrap.dataSecretName", cause, "shorten or compress the data")


def estimate(config: Kubeadm, world: World) -> int:
    """The size of the largest document that is rendered from it, without making any key."""
    from azkube.core.bootstrap import cloud_config, jinja_yaml  # Few manifests get this far.

    def read(name: str, key: str) -> bytes:
        return _read(name, key, config, world)

    spec = config.spec.to_json()
    first = ("clusterConfiguration", "initConfiguration") * config.is_control_plane
    kubeadm = max(
        ("".join(jinja_yaml.dump(spec[n]) for n in names if n in spec) for names in (first, _JOIN)),
        key=len,
    )
    algorithm = config.spec.cluster_configuration.encryption_algorithm or "RSA-2048"
    keys = _KEY_PAIRS[algorithm] * config.is_control_plane
    if config.spec.format == "ignition":
        return _FRAME + _ignition_size(spec, kubeadm, read) + keys
    sections = {
        "write_files": [*cloud_config.files(spec, read), {"content": kubeadm}],
        "bootcmd": spec.get("bootCommands"),
        "runcmd": [*spec.get("preKubeadmCommands", []), *spec.get("postKubeadmCommands", [])],
        **cloud_config.machine_setup(spec, read),
    }
    size = _FRAME + len(jinja_yaml.dump({k: v for k, v in sections.items() if v}).encode())
    return size + keys


def _ignition_size(spec: Json, kubeadm: str, read: Callable[[str, str], bytes]) -> int:
    """Nothing for one that cannot be written, which other rules tell."""
    from azkube.core.bootstrap import cloud_config
    from azkube.core.bootstrap.ignition.document import document
    from azkube.core.bootstrap.ignition.refusals import refusals

    if any(refusals(spec)):
        return 0
    try:
        return len(document(spec, "", kubeadm, cloud_config.files(spec, read), read).encode())
    except UserError:
        return 0


def _read(name: str, key: str, config: Kubeadm, world: World) -> bytes:
    if secret := world.get(Secret, config.at.obj.namespace, name):
        return secret.binary(key) or b""
    return b"x" * _AZURE_JSON * name.endswith(AZURE_JSON)
