"""Finds and runs the programs that are compared."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from pathlib import Path

from . import NoAnswer

TIME_LIMIT_SECONDS = 120
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def find_rocm_tool(name: str) -> str:
    """AMD's packages do not put their programs on PATH, so ROCm's own folder is searched too."""
    rocm = os.environ.get("ROCM_PATH") or "/opt/rocm"
    path = shutil.which(name) or shutil.which(name, path=f"{rocm}/bin")
    if path is None:
        raise NoAnswer(f"{name} is neither on PATH nor in {rocm}/bin")
    return path


def run(*command: str) -> subprocess.CompletedProcess[str]:
    """Runs a program to its end, whatever its exit status."""
    name = Path(command[0]).name
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIME_LIMIT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise NoAnswer(f"{name} did not end within {TIME_LIMIT_SECONDS} s") from error
    except OSError as error:
        raise NoAnswer(f"{name} does not start: {error.strerror}") from error


def output_of(*command: str) -> str:
    """Returns what a program prints, which must succeed."""
    result = run(*command)
    if result.returncode != 0:
        raise NoAnswer(f"{Path(command[0]).name} {ending_of(result)}")
    return result.stdout


def ending_of(result: subprocess.CompletedProcess[str]) -> str:
    """Says how a program ended, with its last words."""
    ending = f"exited with {result.returncode}"
    if result.returncode < 0:
        ending = f"was ended by signal {-result.returncode}"
    words = last_lines(result.stderr) or last_lines(result.stdout)
    if not words:
        return ending
    return f"{ending}: {words}"


def last_lines(text: str) -> str:
    """Returns the end of a program's output, on one line."""
    lines = COLOUR.sub("", text).strip().splitlines()
    return " ".join(line.strip() for line in lines[-2:])
