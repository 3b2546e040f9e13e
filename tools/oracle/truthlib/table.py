"""Puts questions to runtimes, and lays the answers out as testdata/truth/README.md describes."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from oraclelib import OracleError
from oraclelib.answer import Answer
from oraclelib.runtimes import Runtime

LETTERS = {"loads": "l", "fails": "f", "no-gpu": "n"}
NO_GPU = LETTERS["no-gpu"]
DIED = "d"
UNRELIABLE = "?"
NOT_ASKED = "."

# It stands in a row's key for any code, where a runtime does not offer the GPU at all.
ANY_CODE = "*"

# The letters of one runtime, by the first columns of their rows.
Cells = dict[tuple[str, ...], str]


@dataclass(frozen=True)
class Question:
    """What is asked about one machine. The answer may fill several rows."""

    gpus: str  # Comma-separated.
    put: Callable[[Runtime], Cells]


@dataclass(frozen=True)
class Table:
    key_columns: tuple[str, ...]
    questions: Callable[[], list[Question]]


def letter(answer: Answer) -> str:
    if answer.verdict not in LETTERS:
        raise OracleError(f"no answer about {answer.file} on {answer.gpu}: {answer.error}")
    return LETTERS[answer.verdict]


def rows(questions: Sequence[Question], runtimes: Sequence[Runtime]) -> Iterator[tuple[str, ...]]:
    """Yields each row's key, followed by a cell for each runtime."""
    columns = [column(questions, runtime) for runtime in runtimes]
    keys = dict.fromkeys(key for cells in columns for key in cells)
    for key in keys:
        yield (*key, *(cells.get(key, NOT_ASKED) for cells in columns))


def column(questions: Sequence[Question], runtime: Runtime) -> Cells:
    cells: Cells = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for answered in pool.map(lambda question: question.put(runtime), questions):
            cells.update(answered)
    return cells
