"""What the tests share. TestPython in e2e/ installs the wheel, writes the specimens and runs them."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

SPECIMENS = Path(os.environ["GPU_AGENT_SPECIMENS"])

# Built by clang, with code for gfx90a, gfx942 and gfx1100.
KERNELS = SPECIMENS / "libkernels.so"
# Enough of HIP for KERNELS to be loaded.
HIP = SPECIMENS / "runtime/libamdhip64.so.6.3.42134"

PRELUDE = f"""
import ctypes, json, os, sys
import gpu_agent

def load_kernels(hip={str(HIP)!r}):
    ctypes.CDLL(hip, ctypes.RTLD_GLOBAL)
    ctypes.CDLL({str(KERNELS)!r})

def show(**arguments):
    result = gpu_agent.check(**arguments)
    findings = [f for host in result.data["hosts"] for gpu in host["gpus"] for f in gpu.get("findings", [])]
    codes = {{finding["code"] for finding in findings}} - {{"runtime-assumed"}}
    print(json.dumps([result.verdict, *sorted(codes)]))
"""


def shown_by(script, cwd=None, **env):
    """Run a script in a new process. For each call of show(), return the verdict and the findings' codes."""
    out = subprocess.check_output(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(script)], cwd=cwd, env={**os.environ, **env}
    )
    return [json.loads(line) for line in out.splitlines()]
