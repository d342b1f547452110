"""What aims other people's clients at a running sandbox: `az`, Azure's SDKs and Terraform."""

import configparser
import io
import json
from pathlib import Path

from azkube.sandbox.control import Sandbox
from azkube.sandbox.errors import SandboxError
from azkube.sandbox.files import write_private

_CLOUD = "azkube-sandbox"


def prepare_tools(sandbox: Sandbox) -> dict[str, str]:
    """Write a configuration for `az` that is apart from the person's, and give every variable."""
    shared = sandbox.env()
    endpoint, folder = shared["AZURE_RESOURCE_MANAGER_ENDPOINT"], sandbox.directory / "az"
    try:
        _configure_az(folder, endpoint, shared["AZURE_SUBSCRIPTION_ID"])
    except OSError as error:
        raise SandboxError(
            f"cannot write az's configuration to {folder} ({error.strerror})",
            "remove what is there or make it writable, and try again",
        ) from error
    identity = ("TENANT_ID", "SUBSCRIPTION_ID", "CLIENT_ID", "CLIENT_SECRET")
    return {
        **shared,
        "REQUESTS_CA_BUNDLE": shared["SSL_CERT_FILE"],
        "AZURE_CONFIG_DIR": str(folder),
        "AZURE_CLOUD_NAME": _CLOUD,
        "AZURE_CORE_INSTANCE_DISCOVERY": "false",
        "AZURE_CORE_COLLECT_TELEMETRY": "0",
        "AZURE_CORE_SURVEY_MESSAGE": "false",
        "AZURE_EXTENSION_USE_DYNAMIC_INSTALL": "no",
        "ARM_METADATA_HOSTNAME": endpoint.removeprefix("https://"),
        **{f"ARM_{name}": shared[f"AZURE_{name}"] for name in identity},
        **{f"ARM_USE_{way}": "false" for way in ("CLI", "MSI", "OIDC")},
        "ARM_RESOURCE_PROVIDER_REGISTRATIONS": "none",
        "ARM_PROVIDER_ENHANCED_VALIDATION": "false",
        "CHECKPOINT_DISABLE": "1",
    }


def _configure_az(folder: Path, endpoint: str, subscription: str) -> None:
    """What `az cloud register` would write. It is written anew, as the port may have changed."""
    folder.mkdir(mode=0o700, exist_ok=True)
    clouds = configparser.ConfigParser()
    clouds[_CLOUD] = {
        "profile": "latest",
        "subscription": subscription,
        "endpoint_active_directory": endpoint,
        "endpoint_active_directory_resource_id": f"{endpoint}/",
        "endpoint_management": f"{endpoint}/",
        "endpoint_microsoft_graph_resource_id": f"{endpoint}/",
        "endpoint_resource_manager": f"{endpoint}/",
    }
    text = io.StringIO()
    clouds.write(text)
    write_private(folder / "clouds.config", text.getvalue().encode())
    # Without this file az looks for a newer release online, and no setting stops it.
    if not (folder / "versionCheck.json").exists():
        versions = {name: {"local": "2.91.0"} for name in ("azure-cli", "core")}
        write_private(folder / "versionCheck.json", json.dumps({"versions": versions}).encode())
