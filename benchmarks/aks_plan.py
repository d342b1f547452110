"""`plan` of an AKS cluster with 10 pools, in turns with the real `terraform plan` of the same one.

Terraform builds it and azkube adopts it, so that both find nothing to change. Terraform is given
the cluster and its pools alone: no group and no network to read.
"""

import shutil
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.timing import Result
from tests.support.azkube import running_azkube
from tests.support.terraform import HAS_PROVIDER, NO_PROVIDER, terraform_for

TURNS = 9


def measure(folder):
    if not HAS_PROVIDER:
        sys.exit(NO_PROVIDER)
    with running_azkube(folder) as azkube:
        terraform = terraform_for(azkube)
        _build(azkube, terraform)
        # Each fails unless it finds no change.
        plan = ("--sandbox", "plan", "-f", "shop.yaml", "--detailed-exitcode")
        commands = (
            lambda: azkube.run(*plan, cold=True),
            lambda: terraform("plan", "-detailed-exitcode"),
        )
        turns = [[_cost(azkube, command) for command in commands] for _ in range(1 + TURNS)]
    # The first turn fills the disk's cache.
    ours, theirs = (map(median, zip(*side, strict=True)) for side in zip(*turns[1:], strict=True))
    (seconds, calls), (their_seconds, their_calls) = ours, theirs
    title = "plan of AKS with 10 pools"
    yield Result(f"{title}: times as fast as Terraform", their_seconds / seconds, "x", at_least=1.5)
    yield Result(f"{title}: share of Terraform's calls", 100 * calls / their_calls, "%", 100 / 3)
    yield Result("  azkube plan", seconds, "s")
    yield Result("  terraform plan", their_seconds, "s")
    yield Result("  azkube's calls to Resource Manager", calls, "calls")
    yield Result("  Terraform's", their_calls, "calls")


def _build(azkube, terraform):
    # Terraform waits 20 seconds after it has made a group.
    azkube.arm.put(f"{azkube.arm.subscription}/resourceGroups/shop", {"location": "eastus"})
    shutil.copy(Path(__file__).with_suffix(".tf"), azkube.folder)
    terraform("init")
    terraform("apply", "-auto-approve")
    manifest = azkube("import", "--terraform", "terraform.tfstate").stdout
    (azkube.folder / "shop.yaml").write_text(manifest)
    azkube("apply", "--adopt", "-f", "shop.yaml", "--yes", "--timeout", "200s")


def _cost(azkube, command):
    calls, start = len(azkube.calls()), time.perf_counter()
    command()
    return time.perf_counter() - start, len(azkube.calls()) - calls
