"""Runs in az's own Python: answers each line of arguments, so that az is imported only once."""

import contextlib
import gc
import io
import json
import logging
import sys

from azure.cli.core import get_default_cli


def run(arguments):
    output, errors = io.StringIO(), io.StringIO()
    for name in ("", "cli"):  # Else az goes on logging to the first command's stream.
        logging.getLogger(name).handlers.clear()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        try:
            status = get_default_cli().invoke(arguments, out_file=output)
        except SystemExit as stop:
            status = stop.code
    return {"status": status, "output": output.getvalue(), "errors": errors.getvalue()}


gc.disable()
for line in sys.stdin:
    print(json.dumps(run(json.loads(line))), flush=True)  # noqa: T201
