"""The command "gpu-agent list"."""

from __future__ import annotations

from typing import Any

from ._command import Error, run


class GPU:
    """An AMD GPU, or one partition of it. What is not known is None."""

    def __init__(self, data: dict[str, Any]) -> None:
        self.name: str | None = data.get("name")
        """The product, such as "AMD Instinct MI210"."""
        self.processor: str | None = data.get("processor")
        """What a compiler calls it, such as "gfx90a"."""
        self.target_id: str | None = data.get("target_id")
        """The processor with its features, such as "gfx90a:sramecc+:xnack-"."""
        self.pci: str | None = data.get("pci")
        """Its address, such as "0000:05:00.0"."""
        self.state: str = data["state"]
        """It is "ready" if the driver offers the GPU for computing."""
        self.vram_bytes: int | None = data.get("vram_bytes")
        """The size of its own memory."""
        self.data = data
        """All of the command's JSON for it."""

    def __repr__(self) -> str:
        return f"<gpu_agent.GPU {self.pci}: {self.name}, {self.target_id}, {self.state}>"


def gpus() -> list[GPU]:
    """Return the AMD GPUs of this machine, whichever of them the environment hides.

    Raises:
        Error: Something could not be read, so that a GPU may be missing.
    """
    data, _log = run("list")
    if data.get("errors"):
        causes = "; ".join(error["message"] for error in data["errors"])
        raise Error(f"the list may be incomplete: {causes}")
    return [GPU(gpu) for gpu in data["gpus"]]
