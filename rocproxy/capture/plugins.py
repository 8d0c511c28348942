"""Checks plugins before the program starts. They are read, not loaded, so none of their code runs.

The constants are those of hooks/include/rocproxy/plugin.h and hooks/shim/base/settings.h.
"""

import os
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

from rocproxy.errors import RocproxyError

VERSION = 1
MAX_INJECTED = 15
MAX_PLUGINS = 8

_START = struct.Struct("<II")  # version, max_injected


def checked(plugins: Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    """Return the plugins' absolute paths, or raise RocproxyError for one that cannot work."""
    if isinstance(plugins, str | bytes | os.PathLike):
        raise RocproxyError(f"The plugins must be a list such as ['lib.so'], not {plugins!r}.")
    if len(plugins) > MAX_PLUGINS:
        raise RocproxyError(f"{len(plugins)} plugins are too many. Use at most {MAX_PLUGINS}.")
    paths = [Path(plugin).absolute() for plugin in plugins]
    if (injected := sum(map(_max_injected, paths))) > MAX_INJECTED:
        raise RocproxyError(
            f"The plugins may inject {injected:,} packets for each of the program's, and the limit "
            f"is {MAX_INJECTED}. Lower their max_injected, or use fewer of them."
        )
    return tuple(map(str, paths))


def _max_injected(path: Path) -> int:
    try:
        if "\n" in str(path):
            raise ValueError("its path has a line break")
        if not path.is_file():
            raise ValueError("there is no such file")
        with path.open("rb") as file:
            version, max_injected = _declaration(file)
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise RocproxyError(f"Cannot use the plugin {path}: {cause}.") from error
    # Zero is a declaration that a constructor fills in, which only the shim can judge.
    if version not in (0, VERSION):
        raise RocproxyError(
            f"Cannot use the plugin {path}: it is built for version {version} of plugin.h, and "
            f"this rocproxy has version {VERSION}. Rebuild it against rocproxy.include_dir()."
        )
    return max_injected


def _declaration(file: BinaryIO) -> tuple[int, int]:
    # Only now, so that a run without plugins does not wait for it.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    reader: Any = ELFFile
    try:
        elf = reader(file)
        if (elf["e_type"], elf["e_machine"]) != ("ET_DYN", "EM_X86_64"):
            raise ValueError("it is not a shared library for x86-64. Build it with -shared -fPIC")
        address = _address(elf)
        for offset in elf.address_offsets(address, _START.size):
            file.seek(offset)
            version, max_injected = _START.unpack(file.read(_START.size))
            return version, max_injected
    except (ELFError, struct.error) as error:
        raise ValueError(f"it is not a shared library, or is damaged ({error})") from error
    return 0, 0


def _address(elf: Any) -> int:
    for table in elf.iter_sections("SHT_DYNSYM"):
        for symbol in table.get_symbol_by_name("rocproxy_plugin") or []:
            if symbol["st_shndx"] != "SHN_UNDEF":
                return int(symbol["st_value"])
    raise ValueError("it does not export rocproxy_plugin. Declare it with ROCPROXY_PLUGIN")
