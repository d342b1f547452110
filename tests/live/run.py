"""`make test-live`: what it asks first, and how it cleans up whatever happens."""

import argparse
import os
import re
import secrets
import shlex
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from azkube.api.errors import TransientError, UserError
from azkube.arm.errors import ArmError
from tests.live.lifecycle import Lifecycle
from tests.support.shared import CHECKOUT

PROGRAM = str(Path(sys.executable).with_name("azkube"))
_GUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_KEPT = ("AZKUBE_WORKLOAD_PROXY", "AZKUBE_DEBUG", "AZKUBE_SANDBOX_HOME")
_DROPPED = ("AZURE_SUBSCRIPTION_ID", "AZURE_VNET_NAME", "CONTROL_PLANE_MACHINE_COUNT")
"""With the other AZKUBE_ variables: those that would aim the test, and that no flag overrides."""

_NOTICE = """\
This creates, scales, upgrades and deletes a cluster in {where}.
  subscription    {subscription}
  resource group  {name}, new, in {location}
  machines        up to 4 of {size} at once, with a load balancer and a NAT gateway
  cost            {cost}
  state           {home}
If this process is killed, clean up with:
  {delete}
"""
_COST = "about 1 US dollar an hour with machines of 2 vCPUs; expect it to take an hour"


def main(words):
    asked = _arguments(words)
    name = f"live-{secrets.token_hex(4)}"
    home = asked.folder.absolute() / name
    for variable in list(os.environ):
        if variable in _DROPPED or (variable.startswith("AZKUBE_") and variable not in _KEPT):
            del os.environ[variable]
    os.environ["AZKUBE_HOME"] = str(home)
    program = [PROGRAM, *["--sandbox"] * asked.sandbox]
    delete = shlex.join(["env", f"AZKUBE_HOME={home}", *program, "delete", name])
    where, cost = ("the sandbox", "nothing") if asked.sandbox else ("AZURE", _COST)
    print(
        _NOTICE.format(where=where, cost=cost, name=name, home=home, delete=delete, **vars(asked))
    )
    if not (asked.yes or asked.sandbox or _agrees()):
        sys.exit("Nothing was created. With no terminal to agree on, add ARGS=--yes.")
    home.mkdir(mode=0o700, parents=True)
    for each in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(each) is signal.SIG_DFL:
            signal.signal(each, signal.default_int_handler)
    settings = (name, asked.subscription, asked.location, asked.size)
    cluster = Lifecycle(lambda *words: _run(*program, *words), *settings, sandbox=asked.sandbox)
    by_az = f"az group delete --subscription {asked.subscription} --name {name}"
    try:
        return carry_out(cluster, f"  {delete}" + f"\nor\n  {by_az}" * (not asked.sandbox))
    finally:
        if asked.sandbox and "AZKUBE_SANDBOX_HOME" not in os.environ:
            _run(PROGRAM, "sandbox", "stop")


def carry_out(cluster, way_to_clean_up):
    """The exit status."""
    versions = []
    if not _succeeds(lambda: versions.extend(cluster.prepare())):
        _say("FAILED. Nothing was created.")
        return 1
    has_lived = _succeeds(lambda: cluster.live(*versions))
    _say("Cleaning up. Ctrl-C now would leave the cluster running.")
    if not _succeeds(cluster.clean_up):
        _say(f"FAILED. THE CLUSTER MAY STILL RUN, AND COST MONEY. Delete it:\n{way_to_clean_up}")
        return 1
    _say(f"{'PASSED' if has_lived else 'FAILED'}. The resource group is gone.")
    return int(not has_lived)


def _succeeds(step):
    try:
        step()
    except KeyboardInterrupt:
        _say("interrupted")
    except (UserError, TransientError, ArmError) as error:
        _say(f"error: {error}")
    except Exception:
        _say(traceback.format_exc())
    else:
        return True
    return False


def _say(text):
    with suppress(OSError):  # A terminal that has closed must not stop the clean-up.
        print(text, flush=True)


def _run(*command):
    _say(f"$ azkube {shlex.join(command[1:])}")
    # In a session of its own it gets one interrupt, from here, however many the terminal sends.
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        output, _ = process.communicate()
    except KeyboardInterrupt:
        process.terminate()
        while process.returncode is None:  # `delete` needs its lock on the cluster.
            with suppress(KeyboardInterrupt):
                process.communicate()
        raise
    if process.returncode:
        raise UserError(f"azkube ended with status {process.returncode}")
    return output


def _agrees():
    with suppress(EOFError, KeyboardInterrupt):
        return sys.stdin.isatty() and input("Go on? [y/N] ").strip().lower() in ("y", "yes")
    return False


def _arguments(words):
    usage = '%(prog)s SUBSCRIPTION=ID ARGS="[OPTION ...]"'
    parser = argparse.ArgumentParser(prog="make test-live", usage=usage, allow_abbrev=False)
    parser.add_argument("subscription", help="its id; never taken from the environment or az")
    parser.add_argument("--location", default="eastus")
    parser.add_argument("--size", default="Standard_D2s_v3", help="of every machine")
    parser.add_argument("--folder", type=Path, default=CHECKOUT / ".live", help="for the state")
    parser.add_argument("--sandbox", action="store_true", help="use the simulator, not Azure")
    parser.add_argument("--yes", action="store_true", help="do not ask")
    asked = parser.parse_args(words)
    if not re.fullmatch(_GUID, asked.subscription):
        parser.error("give the subscription's id on make's command line, as SUBSCRIPTION=ID")
    return asked


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
