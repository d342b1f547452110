"""The real Terraform with azurerm, aimed at an `Azkube`'s sandbox and run in its folder."""

import json
import platform
import subprocess

from tests.support.programs import TOOLS, program

PREFIX = TOOLS / "terraform"
HAS_PROVIDER = (platform.system(), platform.machine()) == ("Linux", "x86_64")
NO_PROVIDER = "the pinned azurerm provider is for linux-64"


def terraform_for(azkube):
    """A function that runs it, requires success and returns what it printed."""
    path = program("terraform", PREFIX / "bin")
    sandbox, settings = azkube.arm.env, azkube.folder / "terraformrc"
    mirror = json.dumps(str(PREFIX / "plugins"))
    settings.write_text(f"provider_installation {{\n filesystem_mirror {{ path = {mirror} }}\n}}\n")
    account = ("TENANT_ID", "SUBSCRIPTION_ID", "CLIENT_ID", "CLIENT_SECRET")
    env = {f"ARM_{name}": sandbox[f"AZURE_{name}"] for name in account} | {
        "HOME": str(azkube.folder),
        "SSL_CERT_FILE": sandbox["SSL_CERT_FILE"],
        "ARM_METADATA_HOSTNAME": azkube.arm.endpoint.removeprefix("https://"),
        "ARM_USE_CLI": "false",
        "ARM_USE_MSI": "false",
        "ARM_PROVIDER_ENHANCED_VALIDATION": "false",
        "CHECKPOINT_DISABLE": "1",
        "TF_CLI_CONFIG_FILE": str(settings),
    }

    def run(*arguments):
        done = subprocess.run(
            [path, *arguments],
            env=env,
            cwd=azkube.folder,
            capture_output=True,
            text=True,
            timeout=200,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run
