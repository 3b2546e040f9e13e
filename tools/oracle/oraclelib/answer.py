"""Reads what a probe printed. probes/probe.c writes it."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass

NONE = "-"
REPORT_PREFIX = "@oracle\t"

# HIP starts each line of its log with a level, a source position, a time and a thread.
LOG_PREFIX = re.compile(r"^:\d:.* us: (\d+ *: )?(\[.*?\] )?")


@dataclass
class Answer:
    """What a runtime did with one file on one GPU. tools/README.md explains the fields."""

    file: str
    gpu: str
    verdict: str = ""
    error: str = NONE
    seen_as: str = NONE
    device: str = NONE
    picked: str = NONE
    kernels: str = NONE


def read_answer(answer: Answer, lines: Iterator[str], verbose: bool) -> bool:
    """Fills in an answer from the lines of one process. Returns False if they end before the process did."""
    last_message = ""
    for line in lines:
        if not line.strip():
            continue
        if not line.startswith(REPORT_PREFIX):
            last_message = line
            if verbose:
                print(line, file=sys.stderr)
            continue

        field, _, value = line.removeprefix(REPORT_PREFIX).partition("\t")
        if field == "end":
            if not answer.verdict:
                record_crash(answer, value, last_message)
            return True
        if field == "picked":
            add_picked(answer, value)
        else:
            setattr(answer, field, value)
    return False


def add_picked(answer: Answer, flags: str) -> None:
    """HIP picks an object from each bundle of a library. Equal ones are listed once."""
    if answer.picked == NONE:
        answer.picked = flags
    elif flags not in answer.picked.split(","):
        answer.picked += f",{flags}"


def record_crash(answer: Answer, ending: str, last_message: str) -> None:
    """A signal is the runtime's doing. A time-out or a plain exit says nothing about the file."""
    crashed = ending.startswith("SIG") and ending != "SIGALRM"
    words = LOG_PREFIX.sub("", last_message).split()
    message = " ".join(words).strip('"')
    answer.verdict = "fails" if crashed else "unknown"
    answer.error = f"{ending}: {message}" if message else ending
