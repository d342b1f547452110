"""Imports azkube once, then forks a process for each request. See `tests.support.warm`."""

import gc
import json
import os
import pkgutil
import resource
import select
import signal
import socket
import sys
import traceback
from contextlib import suppress
from importlib import import_module

os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"

# Libraries that are first imported in the middle of a command.
LATE = (
    "_strptime",
    "azure.core.pipeline.transport._aiohttp",
    "azure.core.rest._aiohttp",
    "concurrent.futures.thread",
    "cryptography.hazmat.backends.openssl",
    "difflib",
    "encodings.idna",
    "pydantic.type_adapter",
    "typer._adapters",
    "typer._click.decorators",
)


def descendants(base):
    for each in base.__subclasses__():
        yield each
        yield from descendants(each)


def warm_up():
    gc.disable()
    import azkube
    from azkube.api.base import Model

    own = [module.name for module in pkgutil.walk_packages(azkube.__path__, "azkube.")]
    # What fails here fails again, and is shown, in a command that needs it.
    for name in (*own, *LATE):
        with suppress(Exception):
            import_module(name)
    for model in set(descendants(Model)):
        with suppress(Exception):
            model.model_rebuild()
    gc.freeze()
    gc.enable()


def run_child(connection):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    _, descriptors, _, _ = socket.recv_fds(connection, 1, 3)
    request = json.loads(connection.makefile().readline())
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    if room := os.environ.get("TEST_LARGEST_FILE"):  # As good as a full disk, even for root.
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(room), resource.RLIM_INFINITY))
    sys.argv = request["argv"]
    status = 1
    try:
        connection.sendall(f"{os.getpid()}\n".encode())
        status = import_module(request["module"]).main()
    except SystemExit as leaving:
        status = leaving.code
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        connection.sendall(f"{status or 0}\n".encode())


def serve(listener):
    warm_up()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # Standard input closes when the tests end, however they end.
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        if os.fork() == 0:
            try:
                listener.close()
                run_child(connection)
            finally:
                os._exit(0)
        connection.close()


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):  # Ctrl-C reaches the whole process group.
        serve(socket.socket(fileno=int(sys.argv[1])))
