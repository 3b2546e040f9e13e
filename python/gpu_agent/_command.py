"""Finds and runs the gpu-agent binary that was installed with this module."""

from __future__ import annotations

import csv
import functools
import json
import os
import subprocess
from collections.abc import Iterator
from typing import Any

_NAME = "gpu-agent"
_EXIT_WRONG_CALL = 2

# The folder that the wheel was installed into, such as site-packages.
_SITE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class Error(Exception):
    """The base of this module's exceptions. By itself, it says that the command gave no whole answer."""


class UsageError(Error, ValueError):
    """A wrong call, such as a path that names no file or a GPU that does not exist."""


def run(command: str, *arguments: str) -> tuple[dict[str, Any], str]:
    """Run a command, and return its JSON and what it wrote to standard error."""
    try:
        # With no env given, the child gets the variables as they are now, even those that C code has set.
        done = subprocess.run(
            [_binary(), command, "--output=json", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise Error(f"cannot run {_NAME}: {error}") from error
    log = done.stderr.rstrip()
    if done.returncode == _EXIT_WRONG_CALL:
        raise UsageError(log)
    try:
        return json.loads(done.stdout), log
    except ValueError:
        raise Error(log or f"{_NAME} ended with status {done.returncode} and no answer") from None


@functools.cache
def _binary() -> str:
    """Return the path of our own binary. One on PATH may be of another release, so PATH is not searched."""
    for recorded, size in _recorded_binaries():
        # "pip install --target" moves the binary to bin/ after it has written the record.
        for place in (os.path.join("bin", _NAME), recorded):
            path = os.path.join(_SITE, place)
            if os.path.isfile(path) and str(os.path.getsize(path)) == size:
                return path
    raise Error(
        f"the {_NAME} binary that belongs to the module in {_SITE} is missing or was replaced: "
        "install the wheel again, with --force-reinstall --upgrade"
    )


def _recorded_binaries() -> Iterator[tuple[str, str]]:
    """Yield the path and size that the installer recorded. importlib.metadata is too slow to import for this."""
    for name in os.listdir(_SITE):
        if name.startswith("gpu_agent-") and name.endswith(".dist-info"):
            with open(os.path.join(_SITE, name, "RECORD"), encoding="utf-8", newline="") as record:
                for path, _hash, size in csv.reader(record):
                    if os.path.basename(path) == _NAME:
                        yield path, size
