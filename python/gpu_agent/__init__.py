"""Find AMD GPUs, and ask whether GPU software will load on them.

    import gpu_agent

    gpu_agent.check().require()

Each call runs the gpu-agent command once. All the rules are the command's.
"""

from ._check import Result, VerdictError, check
from ._command import Error, UsageError
from ._gpus import GPU, gpus

__all__ = ["GPU", "Error", "Result", "UsageError", "VerdictError", "check", "gpus"]
