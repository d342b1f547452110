"""What end-to-end tests have in common: upstream's template, the real kubectl, and killing."""

import json
import subprocess
import time

from tests.support.azkube import shows_a_bug
from tests.support.shared import shared

SUBSCRIPTION = "/subscriptions/00000000-0000-0000-0000-000000000001"
GROUP = f"{SUBSCRIPTION}/resourceGroups/demo"
OWN_GROUP = {"CI_RG": "demo"}


def template_arguments(flavor=None):
    name = f"cluster-template-{flavor}.yaml" if flavor else "cluster-template.yaml"
    return (
        *("-f", shared("upstream", "templates", name)),
        *("--env-file", shared("upstream", "templates.env")),
    )


def apply_template(azkube, *extra, flavor=None, status=0, **variables):
    arguments = ("apply", *template_arguments(flavor), "--yes", *extra)
    return azkube(*arguments, env=OWN_GROUP | variables, status=status)


def kubectl(azkube, programs, *arguments, cluster="demo", input=None):
    config = azkube.folder / f"{cluster}.kubeconfig"
    if not config.exists():
        config.write_text(azkube("kubeconfig", cluster).stdout)
    done = subprocess.run(
        [programs.kubectl, "--kubeconfig", config, *arguments],
        env={"HOME": str(azkube.folder)},
        input=input,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def nodes(azkube, programs, cluster="demo"):
    listed = kubectl(azkube, programs, "get", "nodes", "-o", "json", cluster=cluster)
    return json.loads(listed)["items"]


def is_ready(obj):
    conditions = obj.get("status", {}).get("conditions", [])
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def of_type(azkube, kind):
    """The ids of the sandbox's resources of one type, such as `virtualMachines`."""
    return [id for id in azkube.resources() if id.split("/")[-2].lower() == kind.lower()]


def wait_until(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while True:
        began = time.thread_time()
        if holds():
            return
        assert time.monotonic() < deadline, "what was awaited did not happen"
        # A costly look would otherwise take the processor from what it waits for.
        time.sleep(min(max(0.01, 10 * (time.thread_time() - began)), 0.2))


def interrupt(azkube, process, signal, writes):
    """Signal a command once Azure has had `writes` writes in all. False if it ended first."""
    wait_until(lambda: process.poll() is not None or len(azkube.writes()) >= writes)
    running = process.poll() is None
    process.send_signal(signal)
    _, errors = process.communicate(timeout=60)
    assert not shows_a_bug(errors), errors
    return running
