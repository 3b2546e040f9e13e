"""The command "gpu-agent check"."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any

from ._command import Error, UsageError, run


class Result:
    """The answer of check(). It is true if the verdict is "loads" or "at-risk"."""

    def __init__(self, data: dict[str, Any], report: str) -> None:
        self.verdict: str = data["verdict"]
        """One of "loads", "at-risk", "fails", "unknown", "no-gpu-code" and "no-gpu"."""
        self.report = report
        """The command's report for people, with the causes and the cure."""
        self.data = data
        """All of the command's JSON."""

    def __bool__(self) -> bool:
        # The exit status would say the same, but reads as 0 in a process that ignores SIGCHLD.
        return self.verdict in ("loads", "at-risk")

    def __str__(self) -> str:
        return self.report

    def __repr__(self) -> str:
        return f"<gpu_agent.Result: {self.verdict}>"

    def require(self, *, allow: str | Iterable[str] = ()) -> None:
        """Raise VerdictError with the report, unless the result is true or its verdict is allowed.

        A verdict other than "loads" that passes gives the report as a RuntimeWarning.
        """
        allowed = _strings("allow", allow)
        if not self and self.verdict not in allowed:
            raise VerdictError(self)
        if self.verdict != "loads":
            warnings.warn(self.report, RuntimeWarning, stacklevel=2)


class VerdictError(Error):
    """The software is not known to load. The message is the report."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result


def check(
    *artifacts: str | os.PathLike[str],
    gpu: str | Iterable[str] | None = None,
    runtime: str | None = None,
    optional: str | Iterable[str] = (),
) -> Result:
    """Say whether software will load.

    Args:
        artifacts: Files, folders, wheels, packages, images or URLs. With none, this process is judged as
            it is now: what it has loaded, what it can import, and os.environ.
        gpu: An imagined machine in place of this one, such as "gfx90a" or "mi300x", or a list of machines.
        runtime: A ROCm release such as "6.4", in place of the one that would be loaded.
        optional: Packages or components that need not load.

    Raises:
        UsageError: An argument is wrong.
        Error: The command gave no verdict.
    """
    flags = [_flag("optional", name) for name in _strings("optional", optional)]
    if gpu is not None:
        machines = _strings("gpu", gpu)
        if not machines:
            raise UsageError("gpu is empty: give None for this machine")
        flags += [_flag("gpu", machine) for machine in machines]
    if runtime is not None:
        if not isinstance(runtime, str):
            raise TypeError(f'runtime must be a string such as "6.4", not {runtime!r}')
        flags.append(_flag("runtime", runtime))
    if not artifacts:
        flags += _this_process()
    paths = [os.fsdecode(artifact) for artifact in artifacts]
    return Result(*run("check", "--log-report", *flags, "--", *paths))


def _flag(parameter: str, value: str) -> str:
    """Return the flag that is named like a parameter. Refuse what the command would take for a slip in a shell."""
    if not value.strip():
        raise UsageError(f"{parameter} is empty")
    if value.startswith("-"):
        raise UsageError(f"{parameter} cannot start with a dash, as {value!r} does")
    return f"--{parameter}={value}"


def _this_process() -> list[str]:
    """Return the flags that name this process, with what only it knows: where it imports from."""
    # Python passes over entries that are not strings, and takes "" for the working directory.
    folders = [os.path.join(os.curdir, entry) for entry in sys.path if isinstance(entry, str)]
    return ["--caller", *(f"--import-path={folder}" for folder in folders)]


def _strings(parameter: str, value: str | Iterable[str]) -> list[str]:
    """Return the value of a parameter that takes one string or several."""
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(one, str) for one in values):
        raise TypeError(f"{parameter} must be a string or a list of strings, not {value!r}")
    return values
