"""Compares what gpu-agent says of a machine with what rocminfo, amd-smi and HIP say."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[3]


class NoAnswer(Exception):
    """A program is missing, has failed, or has printed something that is not understood."""
