"""Prints the two halves of a library whose GPU code was moved out into a kpack archive.

kpack.py reference KEY PATTERN            C source for the section that points to the archives
kpack.py archive TARGET OBJECT KEY...     an archive with one code object under each key
"""

import struct
import sys
from pathlib import Path

HEADER_BYTES = 64
FORMAT_VERSION = 1


def pack(value: object) -> bytes:
    """Encodes a value as MessagePack."""
    if isinstance(value, int):
        return b"\xcf" + struct.pack(">Q", value)
    if isinstance(value, str):
        return b"\xda" + struct.pack(">H", len(value)) + value.encode()
    if isinstance(value, list):
        return b"\xdc" + struct.pack(">H", len(value)) + b"".join(map(pack, value))
    if isinstance(value, dict):
        return b"\xde" + struct.pack(">H", len(value)) + b"".join(pack(key) + pack(value[key]) for key in value)
    raise TypeError(f"cannot encode {value!r}")


def reference(key: str, pattern: str) -> bytes:
    data = pack({"kernel_name": key, "kpack_search_paths": [pattern]})
    numbers = ",".join(map(str, data))
    return f'__attribute__((used, section(".rocm_kpack_ref"))) static const char r[] = {{{numbers}}};'.encode()


def archive(target: str, object_path: str, *keys: str) -> bytes:
    code = Path(object_path).read_bytes()
    entry = {target: {"type": "hsaco", "ordinal": 0, "original_size": len(code)}}
    contents = {
        "format_version": FORMAT_VERSION,
        "gfx_arches": [target],
        "compression_scheme": "none",
        "blobs": [{"offset": HEADER_BYTES, "size": len(code)}],
        "toc": dict.fromkeys(keys, entry),
    }
    header = b"KPAK" + struct.pack("<IQ", FORMAT_VERSION, HEADER_BYTES + len(code))
    return header.ljust(HEADER_BYTES, b"\0") + code + pack(contents)


if __name__ == "__main__":
    kind, *arguments = sys.argv[1:]
    sys.stdout.buffer.write(reference(*arguments) if kind == "reference" else archive(*arguments))
