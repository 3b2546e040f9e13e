"""Compares the verdicts of `gpu-agent check` with what the installed HIP does."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

from . import NoAnswer, hip_probe, programs
from .agent import Agent, Gpu, Verdict
from .report import Report
from .samples import ANY_SAMPLE, samples_for


@dataclass(frozen=True)
class Outcome:
    """What became of one attempt to load a file."""

    step: str  # the last one that hip_probe reported
    detail: str

    def __str__(self) -> str:
        if not self.detail:
            return self.step
        return f"{self.step} ({self.detail})"


def compare(report: Report, agent: Agent, gpus: list[Gpu]) -> None:
    check = agent.check(ANY_SAMPLE)
    if check.hip_library is None:
        raise NoAnswer("gpu-agent finds no HIP. If there is one, put its folder in LD_LIBRARY_PATH")
    # One GPU stands for all that have its target.
    by_target: dict[str | None, Gpu] = {}
    for gpu in gpus:
        if gpu.state != "ready":
            report.omit(str(gpu), f"its state is {gpu.state}")
        elif check.verdict_on(gpu).word == "masked":
            report.omit(str(gpu), "the environment hides it")
        else:
            by_target.setdefault(gpu.target_id, gpu)
    for gpu in by_target.values():
        compare_gpu(report, agent, check.hip_library, gpu)


def compare_gpu(report: Report, agent: Agent, library: str, gpu: Gpu) -> None:
    any_loaded = False
    for file in samples_for(gpu.processor or ""):
        ours = agent.check(file).verdict_on(gpu)
        theirs = load(library, gpu, file)
        compare_verdict(report, f"{gpu} {file.name}", ours, theirs)
        any_loaded = any_loaded or theirs.step == hip_probe.LOADS
    if not any_loaded:
        report.omit(f"{gpu} code that loads", "HIP loaded none of the samples")


def compare_verdict(report: Report, subject: str, ours: Verdict, theirs: Outcome) -> None:
    if theirs.step == hip_probe.NO_GPU and ours.loads:
        report.record(subject, ours, theirs, agrees=False)
    elif theirs.step not in (hip_probe.LOADS, hip_probe.FAILS):
        report.omit(subject, f"HIP could not try it: {theirs}")
    elif ours.word == "unknown":
        report.omit(subject, f"gpu-agent says {ours}, HIP says {theirs}")
    elif theirs.step == hip_probe.LOADS:
        report.record(subject, ours, theirs, agrees=ours.loads)
    else:
        report.record(subject, ours, theirs, agrees=ours.word == "fails")


def load(library: str, gpu: Gpu, file: Path) -> Outcome:
    """Each file gets a process of its own, since HIP keeps state and may abort."""
    result = programs.run(sys.executable, "-I", hip_probe.__file__, library, gpu.pci, str(file))
    reports = [line for line in result.stdout.splitlines() if line.startswith(hip_probe.PREFIX)]
    if not reports:
        return Outcome(hip_probe.UNKNOWN, f"the probe {programs.ending_of(result)}")
    step, _, detail = reports[-1].removeprefix(hip_probe.PREFIX).partition("\t")
    if step == hip_probe.LOADING:
        return Outcome(hip_probe.FAILS, f"it {programs.ending_of(result)}")
    return Outcome(step, detail)
