"""hip_probe.py LIBRARY PCI FILE: loads a file of GPU code on a card, through HIP. It launches no kernel."""

from __future__ import annotations

import ctypes
import os
import resource
import sys
from pathlib import Path
from typing import NoReturn

# The runtime prints too, so each line of ours starts with this. A step and a detail follow.
PREFIX = "@probe\t"
LOADING = "loading"  # if this is the last step, the file made HIP crash
LOADS = "loads"
FAILS = "fails"
NO_GPU = "no such GPU"
UNKNOWN = "no answer"

HIP_SUCCESS = 0
HIP_ERROR_OUT_OF_MEMORY = 2
ADDRESS_BYTES = 64


def report(step: str, detail: str = "") -> None:
    print(f"\n{PREFIX}{step}\t{detail}", flush=True)


def conclude(step: str, detail: str = "") -> NoReturn:
    """Exits at once, since HIP can hang or crash while it shuts down."""
    report(step, detail)
    os._exit(0)


def require(hip: ctypes.CDLL, error: int, otherwise: str) -> None:
    if error != HIP_SUCCESS:
        hip.hipGetErrorName.restype = ctypes.c_char_p
        conclude(otherwise, hip.hipGetErrorName(error).decode())


def slot_of(address: str) -> str:
    """Leaves out the function, for which releases of HIP give either 0 or the partition."""
    return address.lower().partition(".")[0]


def select_card(hip: ctypes.CDLL, pci: str) -> None:
    count = ctypes.c_int()
    require(hip, hip.hipInit(0), NO_GPU)
    require(hip, hip.hipGetDeviceCount(ctypes.byref(count)), NO_GPU)
    for device in range(count.value):
        address = ctypes.create_string_buffer(ADDRESS_BYTES)
        require(hip, hip.hipDeviceGetPCIBusId(address, ADDRESS_BYTES, device), UNKNOWN)
        if slot_of(address.value.decode()) == slot_of(pci):
            require(hip, hip.hipSetDevice(device), UNKNOWN)
            return
    conclude(NO_GPU)


def main(library: str, pci: str, file: str) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    image = Path(file).read_bytes()
    hip = ctypes.CDLL(library)
    select_card(hip, pci)
    report(LOADING)
    module = ctypes.c_void_p()
    error = hip.hipModuleLoadData(ctypes.byref(module), image)
    # A full GPU says nothing about the file.
    require(hip, error, UNKNOWN if error == HIP_ERROR_OUT_OF_MEMORY else FAILS)
    conclude(LOADS)


if __name__ == "__main__":
    main(*sys.argv[1:])
