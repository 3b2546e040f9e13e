"""Compares `gpu-agent list` with rocminfo, which shows the GPUs as the runtime has them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from . import NoAnswer, programs
from .agent import Agent, Gpu
from .report import Report
from .samples import ANY_SAMPLE

KIB = 1024
# The runtime keeps a little of a GPU's memory for itself.
MEMORY_TOLERANCE = 0.01


@dataclass(frozen=True)
class RuntimeGpu:
    """A GPU in rocminfo's output. None is for what it does not print."""

    location: str  # the PCI address without its domain, as in "c1:00.0"
    target_id: str | None
    device_id: str | None
    uuid: str | None
    compute_units: int | None
    wavefront_size: int | None
    memory_bytes: int | None


def compare(report: Report, agent: Agent, gpus: list[Gpu]) -> None:
    unmatched = parse(programs.output_of(programs.find_rocm_tool("rocminfo")))
    # Only check knows of masks, of rights to the device files, and of GPUs that the runtime is too old for.
    check = agent.check(ANY_SAMPLE)
    for gpu in gpus:
        theirs = find(gpu, unmatched)
        verdict = check.verdict_on(gpu)
        if theirs is not None:
            unmatched.remove(theirs)
            compare_gpu(report, gpu, theirs)
        elif gpu.state != "ready":
            report.omit(str(gpu), f"its state is {gpu.state}, and rocminfo does not list it")
        elif not verdict.gpu_is_offered:
            report.omit(str(gpu), f"rocminfo does not list it, as gpu-agent expects: {verdict}")
        else:
            report.record(str(gpu), "that it is ready", "that there is no such GPU", agrees=False)
    for extra in unmatched:
        report.record(extra.location, "that there is no such GPU", f"that it is a {extra.target_id}", agrees=False)


def find(gpu: Gpu, candidates: list[RuntimeGpu]) -> RuntimeGpu | None:
    """rocminfo prints no PCI domain. Cards that differ only in that are told apart by UUID, or else by order."""
    at_location = [other for other in candidates if gpu.pci and gpu.address.endswith(other.location)]
    for other in at_location:
        if other.uuid == gpu.uuid:
            return other
    if gpu.state == "ready" and at_location:
        return at_location[0]
    return None


def compare_gpu(report: Report, ours: Gpu, theirs: RuntimeGpu) -> None:
    report.expect_equal(f"{ours} state", ours.state, "ready")
    report.expect_equal(f"{ours} target", ours.target_id, theirs.target_id)
    report.expect_equal(f"{ours} device id", ours.device_id, theirs.device_id)
    report.expect_equal(f"{ours} compute units", ours.compute_units, theirs.compute_units)
    report.expect_equal(f"{ours} wavefront size", ours.wavefront_size, theirs.wavefront_size)
    compare_memory(report, ours, theirs)
    compare_uuid(report, ours, theirs)


def compare_memory(report: Report, ours: Gpu, theirs: RuntimeGpu) -> None:
    subject = f"{ours} memory in bytes"
    if ours.memory_bytes is None or theirs.memory_bytes is None:
        report.expect_equal(subject, ours.memory_bytes, theirs.memory_bytes)
        return
    is_close = abs(ours.memory_bytes - theirs.memory_bytes) <= MEMORY_TOLERANCE * theirs.memory_bytes
    report.record(subject, ours.memory_bytes, theirs.memory_bytes, agrees=is_close)


def compare_uuid(report: Report, ours: Gpu, theirs: RuntimeGpu) -> None:
    """A UUID identifies a card, so it is never printed."""
    ours_in_words = "none" if ours.uuid is None else "one"
    if theirs.uuid == ours.uuid:
        theirs_in_words = "the same"
    elif theirs.uuid is None:
        theirs_in_words = "none"
    else:
        theirs_in_words = "another"
    report.record(f"{ours} UUID", ours_in_words, theirs_in_words, agrees=ours.uuid == theirs.uuid)


def parse(output: str) -> list[RuntimeGpu]:
    """The output has a section for each agent, which is a CPU, a GPU or an NPU."""
    _, *sections = re.split(r"^Agent \d+\s*$", output, flags=re.MULTILINE)
    if not sections:
        raise NoAnswer(f"rocminfo lists no agent: {programs.last_lines(output)}")
    return [parse_gpu(section) for section in sections if first(section, "Device Type", r"\w+") == "GPU"]


def parse_gpu(section: str) -> RuntimeGpu:
    location = number(section, "BDFID")
    if location is None:
        raise NoAnswer("rocminfo lists a GPU with no BDFID")
    chip = number(section, "Chip ID")
    # The first pool is the GPU's own memory. The first ISA is its own too, and generic ones may follow.
    pool_kib = number(section, "Size")
    isa = first(section, "Name", r"amdgcn-\S+")
    return RuntimeGpu(
        location=format_location(location),
        target_id=None if isa is None else isa.partition("--")[2],
        device_id=None if chip is None else f"{chip:04x}",
        uuid=first(section, "Uuid", r"GPU-[0-9a-f]{16}"),  # a GPU that has none shows GPU-XX
        compute_units=number(section, "Compute Unit"),
        wavefront_size=number(section, "Wavefront Size"),
        memory_bytes=None if pool_kib is None else pool_kib * KIB,
    )


def format_location(bdfid: int) -> str:
    """A BDFID has 8 bits of bus, 5 of device and 3 of function."""
    bus = (bdfid >> 8) & 0xFF
    device = (bdfid >> 3) & 0x1F
    function = bdfid & 0x7
    return f"{bus:02x}:{device:02x}.{function}"


def first(section: str, key: str, pattern: str) -> str | None:
    """Returns the first value of a key that starts with the pattern, as far as that reaches."""
    match = re.search(rf"^ *{key}: *({pattern})", section, re.MULTILINE)
    return None if match is None else match[1]


def number(section: str, key: str) -> int | None:
    digits = first(section, key, r"\d+")
    return None if digits is None else int(digits)
