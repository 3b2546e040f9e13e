"""kpack.tsv: libraries whose GPU code was moved out into kpack archives."""

import tarfile
import tempfile
from functools import partial
from pathlib import Path

from oraclelib.commands import output_of
from oraclelib.gpu import Gpu
from oraclelib.paths import SAMPLES
from oraclelib.probe import ask
from oraclelib.runtimes import Runtime

from .table import Cells, Question, Table, letter

# It holds a folder kpack/TREE for each case.
TREES = SAMPLES / "kpack.tar.gz"
GPUS = (
    "gfx90a:sramecc+:xnack-",
    "gfx90a:sramecc+:xnack+",
    "gfx942:sramecc+:xnack-",
    "gfx950:sramecc+:xnack-",
    "gfx1030",
    "gfx1100",
    "gfx1101",
    "gfx1201",
)


def questions() -> list[Question]:
    with tarfile.open(TREES) as archive:
        files = [Path(member.name) for member in archive if member.isfile()]
    libraries = sorted(file for file in files if ".so" in file.suffixes)
    return [Question(gpu, partial(put, library, gpu)) for library in libraries for gpu in GPUS]


def put(library: Path, gpu: str, runtime: Runtime) -> Cells:
    if not runtime.reads_kpack:
        return {}
    with tempfile.TemporaryDirectory() as scratch:
        output_of("tar", "-C", scratch, "-xzf", TREES)
        (answer,) = ask(runtime, [Gpu.parse(gpu)], [scratch / library])
    _, tree, *path_in_tree = library.parts
    return {(tree, "/".join(path_in_tree), gpu): letter(answer)}


TABLE = Table(("tree", "file", "gpu"), questions)
