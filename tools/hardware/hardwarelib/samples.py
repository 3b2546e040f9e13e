"""Chooses the files of GPU code that are loaded on a GPU."""

from __future__ import annotations

from pathlib import Path

from . import REPOSITORY

FOLDER = REPOSITORY / "testdata" / "code"
ANY_SAMPLE = FOLDER / "v4_gfx90a.hsaco"

# Every GPU is given these: code for two kinds of GPU, and a plain and a compressed bundle.
COMMON = ("v4_gfx90a.hsaco", "v4_gfx1100.hsaco", "bundle_plain.co", "bundle_ccob2_zstd.co")


def samples_for(processor: str) -> list[Path]:
    """Returns the common files, and those for a processor such as gfx1100 and for its generation."""
    generation = processor[:-2]  # the last two digits are the minor version and the stepping
    files = {FOLDER / name for name in COMMON}
    files.update(FOLDER.glob(f"v?_{processor}.hsaco"))
    files.update(FOLDER.glob(f"v5_{processor}.*.hsaco"))  # these ask for xnack or sramecc
    files.update(FOLDER.glob(f"v6_{generation}-*generic.hsaco"))
    return sorted(files)
