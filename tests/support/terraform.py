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
    settings = azkube.folder / "terraformrc"
    mirror = json.dumps(str(PREFIX / "plugins"))
    settings.write_text(f"provider_installation {{\n filesystem_mirror {{ path = {mirror} }}\n}}\n")
    env = azkube("sandbox", "env", "-o", "json").json()
    env |= {"HOME": str(azkube.folder), "TF_CLI_CONFIG_FILE": str(settings)}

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
