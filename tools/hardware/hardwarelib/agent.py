"""Asks gpu-agent for its GPUs and its verdicts."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import NoAnswer, programs

# The findings by which check says that the runtime will not offer a GPU. See docs/findings.md.
NOT_OFFERED = ("runtime-lacks-gpu", "old-gpu-stops-runtime", "gpu-unavailable", "device-permission", "no-visible-gpu")


@dataclass(frozen=True)
class Gpu:
    """An entry of `gpu-agent list`: a card, or one partition of it. None is for what it does not know."""

    pci: str
    partition: int
    state: str
    driver: str | None
    name: str | None
    processor: str | None
    target_id: str | None
    device_id: str | None
    uuid: str | None
    compute_units: int | None
    wavefront_size: int | None
    memory_bytes: int | None

    def __str__(self) -> str:
        if self.partition == 0:
            return self.pci
        return f"{self.pci} partition {self.partition}"

    @property
    def address(self) -> str:
        """Returns the PCI address that ROCm gives it, which has the partition in the function's bits."""
        slot, _, function = self.pci.rpartition(".")
        return f"{slot}.{int(function) | self.partition}"


@dataclass(frozen=True)
class Verdict:
    """What `gpu-agent check` says of one file on one GPU."""

    word: str
    findings: tuple[str, ...]

    def __str__(self) -> str:
        if not self.findings:
            return self.word
        return f"{self.word} ({', '.join(self.findings)})"

    @property
    def loads(self) -> bool:
        return self.word in ("loads", "at-risk")

    @property
    def gpu_is_offered(self) -> bool:
        return self.word != "masked" and not any(code in NOT_OFFERED for code in self.findings)


@dataclass(frozen=True)
class Check:
    """What `gpu-agent check` says of one file."""

    hip_library: str | None  # the one that the verdicts rest on
    verdicts: dict[tuple[str, int], Verdict]  # by PCI address and partition

    def verdict_on(self, gpu: Gpu) -> Verdict:
        return self.verdicts.get((gpu.pci, gpu.partition), Verdict("nothing", ()))


@dataclass(frozen=True)
class Agent:
    """The program gpu-agent."""

    path: str

    def version(self) -> str:
        return programs.output_of(self.path, "version").strip()

    def gpus(self) -> list[Gpu]:
        return [parse_gpu(entry) for entry in self._ask("list")["gpus"]]

    def check(self, file: Path) -> Check:
        answer = self._ask("check", "--no-cache", str(file))
        host = answer["hosts"][0]
        verdicts = {}
        for gpu in host["gpus"]:
            findings = gpu["findings"] + host.get("findings", [])
            codes = tuple(finding["code"] for finding in findings)
            verdicts[gpu.get("pci", ""), gpu["partition"]] = Verdict(gpu["verdict"], codes)
        runtimes = answer.get("runtimes") or [{}]
        return Check(runtimes[0].get("path"), verdicts)

    def _ask(self, command: str, *arguments: str) -> Any:
        """The exit status is part of the answer, so only the lack of JSON is a failure."""
        result = programs.run(self.path, command, "--output", "json", *arguments)
        try:
            return json.loads(result.stdout)
        except ValueError as error:
            raise NoAnswer(f"gpu-agent {command} {programs.ending_of(result)}") from error


def parse_gpu(entry: dict[str, Any]) -> Gpu:
    return Gpu(
        pci=entry.get("pci", ""),
        partition=entry["partition"],
        state=entry["state"],
        driver=entry.get("driver"),
        name=entry.get("name"),
        processor=entry.get("processor"),
        target_id=entry.get("target_id"),
        device_id=entry.get("device_id"),
        uuid=entry.get("uuid"),
        compute_units=entry.get("compute_units"),
        wavefront_size=entry.get("wavefront_size"),
        memory_bytes=entry.get("compute_pool_bytes") or entry.get("vram_bytes"),
    )
