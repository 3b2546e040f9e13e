"""Compares gpu-agent's cards and metrics with amd-smi's."""

from __future__ import annotations

from dataclasses import dataclass, field

from . import amd_smi, metrics
from .agent import Agent, Gpu
from .report import Report

MIB = 1 << 20
PERCENT = 0.01
# A reading disagrees only if it does so this many times in a row.
ATTEMPTS = 3


@dataclass(frozen=True)
class Reading:
    """A value that both programs give. docs/hardware.md repeats the tolerances."""

    name: str
    metric: str  # gpu-agent's, with the labels that select its series
    paths: tuple[str, ...]  # in amd-smi's JSON; the second is that of ROCm 6.0
    labels: dict[str, str] = field(default_factory=dict)
    unit: str = ""  # amd-smi's
    scale: float = 1  # one of amd-smi's units, in gpu-agent's
    tolerance: float = 0  # in amd-smi's unit
    relative_tolerance: float = 0  # the larger of the two holds
    zero_may_be_absent: bool = False  # amd-smi prints 0 for a card that lacks it
    differs_by_partition: bool = False  # amd-smi gives a partition's share, and gpu-agent the card's


def temperature(sensor: str, key: str) -> Reading:
    paths = (f"temperature.{key}",)
    return Reading(f"{sensor} temperature", "gpu_temperature_celsius", paths, {"sensor": sensor}, "C", tolerance=3)


def utilization(engine: str, key: str) -> Reading:
    paths = (f"usage.{key}_activity", f"usage.{key}_usage")
    labels = {"engine": engine}
    return Reading(f"{engine} utilization", "gpu_utilization_ratio", paths, labels, "%", PERCENT, tolerance=10)


def memory(name: str, metric: str, pool: str, key: str, tolerance: float) -> Reading:
    paths = (f"mem_usage.{key}",)
    return Reading(name, metric, paths, {"pool": pool}, "MiB", MIB, tolerance, differs_by_partition=True)


def ecc_errors(kind: str) -> Reading:
    paths = (f"ecc.total_{kind}_count", f"ecc.total_{kind}")
    return Reading(f"{kind} ECC errors", "gpu_ecc_errors_total", paths, {"kind": kind}, zero_may_be_absent=True)


POWER = Reading(
    name="power",
    metric="gpu_power_watts",
    paths=("power.socket_power", "power.current_power"),
    unit="W",
    tolerance=5,
    relative_tolerance=0.15,
)
ENERGY = Reading(
    name="energy",
    metric="gpu_energy_joules_total",
    paths=("energy.total_energy_consumption",),
    unit="J",
    relative_tolerance=0.01,  # amd-smi rounds the counter's unit up by 0.3%
)
FAN = Reading(
    name="fan speed",
    metric="gpu_fan_rpm",
    paths=("fan.rpm",),
    unit="rpm",
    tolerance=100,
    relative_tolerance=0.1,
    zero_may_be_absent=True,
)
READINGS = (
    temperature("edge", "edge"),
    temperature("junction", "hotspot"),
    temperature("mem", "mem"),
    POWER,
    ENERGY,
    FAN,
    utilization("gfx", "gfx"),
    utilization("memory", "umc"),
    memory("VRAM size", "gpu_memory_size_bytes", "vram", "total_vram", tolerance=1),
    memory("VRAM in use", "gpu_memory_used_bytes", "vram", "used_vram", tolerance=64),
    memory("GTT size", "gpu_memory_size_bytes", "gtt", "total_gtt", tolerance=1),
    memory("GTT in use", "gpu_memory_used_bytes", "gtt", "used_gtt", tolerance=64),
    ecc_errors("correctable"),
    ecc_errors("uncorrectable"),
)


@dataclass(frozen=True)
class Card:
    """A card that both programs list."""

    pci: str
    number: int  # amd-smi's
    is_partitioned: bool


@dataclass(frozen=True)
class Attempt:
    """A scrape of gpu-agent, between two runs of amd-smi."""

    before: dict[int, amd_smi.Metrics]
    scrape: metrics.Scrape
    after: dict[int, amd_smi.Metrics]


def compare(report: Report, agent: Agent, gpus: list[Gpu]) -> None:
    cards = match_cards(report, gpus, amd_smi.addresses())
    unsettled = [(card, reading) for card in cards for reading in READINGS]
    for attempts_left in reversed(range(ATTEMPTS)):
        if not unsettled:
            break
        attempt = Attempt(amd_smi.metrics(), metrics.scrape(agent), amd_smi.metrics())
        disputed = []
        for card, reading in unsettled:
            outcome = Report(report.witness)
            compare_reading(outcome, card, reading, attempt)
            if outcome.disagreements and attempts_left > 0:
                disputed.append((card, reading))
            else:
                report.extend(outcome)
        unsettled = disputed


def match_cards(report: Report, gpus: list[Gpu], addresses: dict[int, str]) -> list[Card]:
    """Returns the cards that both programs list, and reports the others."""
    ours = [gpu for gpu in gpus if gpu.pci and gpu.driver == "amdgpu"]
    for address in sorted(set(addresses.values()) - {gpu.address for gpu in ours}):
        report.record(address, "that there is no such GPU", "that there is", agrees=False)
    cards = []
    for gpu in ours:
        if gpu.partition != 0:
            continue
        numbers = [number for number, address in addresses.items() if address == gpu.pci]
        is_partitioned = any(other.pci == gpu.pci and other.partition != 0 for other in ours)
        if numbers:
            cards.append(Card(gpu.pci, numbers[0], is_partitioned))
        elif gpu.state == "ready":
            report.record(gpu.pci, "that it is ready", "that there is no such GPU", agrees=False)
        else:
            report.omit(gpu.pci, f"its state is {gpu.state}, and amd-smi does not list it")
    return cards


def compare_reading(report: Report, card: Card, reading: Reading, attempt: Attempt) -> None:
    subject = f"{card.pci} {reading.name}"
    runs = [run[card.number] for run in (attempt.before, attempt.after) if card.number in run]
    values = [run.value(reading.paths) for run in runs]
    theirs = [value for value in values if value is not None]
    ours = attempt.scrape.total(reading.metric, pci=card.pci, **reading.labels)
    if not theirs:
        report.omit(subject, "neither gives it" if ours is None else "amd-smi does not give it")
    elif card.is_partitioned and reading.differs_by_partition:
        report.omit(subject, "amd-smi gives it for a partition, and gpu-agent for the card")
    elif ours is not None:
        compare_values(report, subject, reading, ours / reading.scale, theirs)
    elif attempt.scrape.total("gpu_suspended", pci=card.pci):
        report.omit(subject, "the card sleeps, and gpu-agent does not wake it")
    elif reading is ENERGY:
        report.omit(subject, "gpu-agent gives it only for Instinct cards, and for an MI100 not at the first scrape")
    elif reading.zero_may_be_absent and max(theirs) == 0:
        report.omit(subject, "gpu-agent does not give it, and amd-smi's 0 may mean the same")
    else:
        report.record(subject, "nothing", describe(theirs, reading.unit), agrees=False)


def compare_values(report: Report, subject: str, reading: Reading, ours: float, theirs: list[float]) -> None:
    """Our value must lie between amd-smi's two, give or take the tolerance."""
    slack = max(reading.tolerance, reading.relative_tolerance * max(theirs))
    is_between = min(theirs) - slack <= ours <= max(theirs) + slack
    theirs_in_words = describe(theirs, reading.unit)
    if slack > 0:
        theirs_in_words += f" (tolerance {describe([slack], reading.unit)})"
    report.record(subject, describe([ours], reading.unit), theirs_in_words, agrees=is_between)


def describe(values: list[float], unit: str) -> str:
    """Returns text such as "45 C" or "45 to 47 C"."""
    numbers = [f"{value:.1f}".removesuffix(".0") for value in sorted(set(values))]
    return f"{' to '.join(numbers)} {unit}".strip()
