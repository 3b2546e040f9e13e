"""The command line of `record`."""

import argparse
import sys

from oraclelib import OracleError
from oraclelib.runtimes import RUNTIMES

from . import files, kpack, pairs, scenarios
from .table import rows

TABLES = {"pairs": pairs.TABLE, "files": files.TABLE, "scenarios": scenarios.TABLE, "kpack": kpack.TABLE}


def main() -> None:
    parser = argparse.ArgumentParser(description="Print a table of testdata/truth. The runtimes must be set up.")
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--runtime", action="append", choices=RUNTIMES, help="print only this column; may be repeated")
    parser.add_argument("--gpu", metavar="TARGET", help="print only the rows of machines that have this GPU")
    options = parser.parse_args()

    table = TABLES[options.table]
    names = options.runtime or list(RUNTIMES)
    questions = table.questions()
    if options.gpu:
        questions = [question for question in questions if options.gpu in question.gpus.split(",")]
    if not questions:
        parser.error(f"{options.table} asks nothing about {options.gpu}")

    try:
        answered = list(rows(questions, [RUNTIMES[name] for name in names]))
    except OracleError as error:
        sys.exit(f"record: {error}")
    print(*table.key_columns, *names, sep="\t")
    for row in answered:
        print(*row, sep="\t")
