"""The command line."""

from __future__ import annotations

import argparse
import os
import shutil
import sys

from . import REPOSITORY, NoAnswer, hip, readings, rocminfo
from .agent import Agent, Gpu
from .report import EXIT_INCOMPLETE, Report, conclusion

WITNESSES = {"rocminfo": rocminfo.compare, "amd-smi": readings.compare, "HIP": hip.compare}

DESCRIPTION = """\
Compare gpu-agent's GPUs, metrics and verdicts with those of rocminfo, amd-smi and HIP.
Unlike gpu-agent, this opens the GPUs, which wakes them. It launches no kernel and needs no root."""
EPILOG = "Exit status: 0 all agrees, 1 something disagrees, 2 wrong call, 3 one of the three gave no answer."

# The first two make the runtime describe a GPU as it is not. The third could make `serve` label a node.
IGNORED_VARIABLES = ("HSA_OVERRIDE_GFX_VERSION", "HSA_XNACK", "GPU_AGENT_")


def main() -> int:
    options = parse_arguments()
    ignored = drop_ignored_variables()
    try:
        agent = find_agent(options.gpu_agent)
        print(agent.version())
        gpus = agent.gpus()
    except NoAnswer as error:
        print(f"compare: {error}", file=sys.stderr)
        return EXIT_INCOMPLETE
    print(describe(gpus))
    if ignored:
        print(f"Ignored: {', '.join(ignored)}")

    reports = []
    for witness in dict.fromkeys(options.only or WITNESSES):
        report = compare_with(witness, agent, gpus)
        print(f"\n{report.text(verbose=options.verbose)}", flush=True)
        reports.append(report)
    last_line, status = conclusion(reports)
    print(f"\n{last_line}")
    return status


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="compare", description=DESCRIPTION, epilog=EPILOG)
    parser.add_argument("--gpu-agent", metavar="PATH", help="the program (default: in this clone's root, or on PATH)")
    parser.add_argument("--only", action="append", choices=WITNESSES, help="compare with this alone; may be repeated")
    parser.add_argument("-v", "--verbose", action="store_true", help="also show what agrees")
    return parser.parse_args()


def drop_ignored_variables() -> list[str]:
    names = sorted(name for name in os.environ if name.startswith(IGNORED_VARIABLES))
    for name in names:
        del os.environ[name]
    return names


def find_agent(given: str | None) -> Agent:
    path = given or shutil.which("gpu-agent", path=REPOSITORY) or shutil.which("gpu-agent")
    if path is None:
        raise NoAnswer("there is no gpu-agent: run 'go build ./cmd/gpu-agent' in the clone's root, or give --gpu-agent")
    return Agent(path)


def describe(gpus: list[Gpu]) -> str:
    if not gpus:
        return "gpu-agent finds no AMD GPU."
    return "\n".join(f"{gpu}: {gpu.name or 'no name'}, {gpu.target_id or 'no target'}, {gpu.state}" for gpu in gpus)


def compare_with(witness: str, agent: Agent, gpus: list[Gpu]) -> Report:
    report = Report(witness)
    try:
        WITNESSES[witness](report, agent, gpus)
    except NoAnswer as error:
        report.give_up(str(error))
    return report
