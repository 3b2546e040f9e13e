"""Where the oracle finds the repository's files, and where it keeps its own."""

import os
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2]
PROBE_SOURCES = TOOLS / "oracle" / "probes"
SAMPLES = TOOLS.parent / "testdata" / "code"

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "gpu-agent" / "oracle"
