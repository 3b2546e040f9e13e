"""Runs amd-smi and reads its JSON, whose shape depends on the release of ROCm."""

from __future__ import annotations

import functools
import json
import re
from dataclasses import dataclass
from typing import Any

from . import NoAnswer, programs

# Without these, amd-smi would also read xgmi_error, which resets that counter.
METRIC_FLAGS = ("--usage", "--power", "--temperature", "--mem-usage", "--ecc", "--energy", "--fan")

# What `amd-smi list` gives for an address that it does not know.
NO_ADDRESS = ("0000:00:00.0", "n/a", "")


@dataclass(frozen=True)
class Metrics:
    """One GPU's entry in the output of `amd-smi metric`."""

    entry: dict[str, Any]

    def value(self, paths: tuple[str, ...]) -> float | None:
        """Returns the number at the first path, such as "power.socket_power", that has one."""
        for path in paths:
            section_name, key = path.split(".")
            section = self.entry.get(section_name)
            # A section that could not be read is the text "N/A".
            value = number_in(section.get(key)) if isinstance(section, dict) else None
            if value is not None:
                return value
        return None


def addresses() -> dict[int, str]:
    """Returns the PCI address of each GPU, by amd-smi's number for it."""
    found = {entry["gpu"]: str(entry.get("bdf", "")).lower() for entry in ask("list")}
    if any(address in NO_ADDRESS for address in found.values()):
        raise NoAnswer("amd-smi gives no PCI address for a GPU, as when it may not open the render node")
    return found


def metrics() -> dict[int, Metrics]:
    """Returns the readings of each GPU, by amd-smi's number for it."""
    return {entry["gpu"]: Metrics(entry) for entry in ask("metric", *offered_metric_flags())}


@functools.cache
def offered_metric_flags() -> list[str]:
    """In a virtual machine, amd-smi refuses some of the flags."""
    usage = programs.output_of(programs.find_rocm_tool("amd-smi"), "metric", "--help")
    offered = [flag for flag in METRIC_FLAGS if flag in usage.split()]
    if not offered:
        raise NoAnswer("'amd-smi metric --help' offers none of the readings")
    return offered


def ask(*arguments: str) -> list[dict[str, Any]]:
    return entries_in(programs.output_of(programs.find_rocm_tool("amd-smi"), *arguments, "--json"))


def entries_in(output: str) -> list[dict[str, Any]]:
    """Returns the entry of each GPU. ROCm 6 prints them as a list, and ROCm 7 puts that under "gpu_data"."""
    # Warnings may come before the JSON, and some releases print it twice.
    start = re.search(r"^[\[{]", output, re.MULTILINE)
    try:
        document, _ = json.JSONDecoder().raw_decode(output, start.start() if start else 0)
    except ValueError as error:
        raise NoAnswer(f"amd-smi printed no JSON: {programs.last_lines(output)}") from error
    if isinstance(document, dict):
        document = document.get("gpu_data", [document])
    if not all(isinstance(entry, dict) and "gpu" in entry for entry in document):
        raise NoAnswer("amd-smi printed JSON of an unknown shape")
    return list(document)


def number_in(value: object) -> float | None:
    """A reading is {"value": 45, "unit": "C"}, or in ROCm 6.0 a bare number. A missing one is "N/A"."""
    if isinstance(value, dict):
        value = value.get("value")
    if isinstance(value, (int, float)):
        return float(value)
    return None
