"""Plans the patches of `--shmem-api` from an object's file. The shim only compares and copies.

A patch replaces a function's first instructions with a jump to its stub:

    push <number>; jmp <thunk>          the thunk records the call, and calls the next line
    <the moved instructions>; jmp <the rest of the function>
"""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from iced_x86 import BlockEncoder, Code, Decoder, FlowControl, Instruction, Mnemonic

from rocproxy.capture.decode.shmem.functions import SYMBOL_PREFIX, Function, describe
from rocproxy.capture.spool.layout import structure
from rocproxy.capture.spool.shmem import MAX_SHMEM_PATCHES, SHMEM_PATCH, SHMEM_PLAN, ShmemPatchRole
from rocproxy.text import first_few

_JUMP_BYTES = SHMEM_PATCH["jump"].itemsize
_STUB_BYTES = SHMEM_PATCH["stub"].itemsize
_LONGEST_INSTRUCTION = 15
_BRANCH_TARGET_MARK = bytes.fromhex("f30f1efa")  # endbr64, which stays where it is
_SYMBOL = structure(name="u4", info="u1", other="u1", section="u2", value="u8", size="u8")
_FUNCTION_TYPE = 2
_MOST_NAMES = 8  # in a note: a real build leaves hundreds unpatched
_NOTIFY = {
    "_ZN8rocshmem5Queue6notifyEii": ShmemPatchRole.NOTIFY_THREAD,
    "_ZN8rocshmem5Queue6notifyEPVc": ShmemPatchRole.NOTIFY_STATUS,
}
_CALLS = (FlowControl.CALL, FlowControl.INDIRECT_CALL)
_GOING_ON = (FlowControl.NEXT, FlowControl.CONDITIONAL_BRANCH)
_ONLY_MPI = "Host calls are known by their MPI calls only"


class UnsafeError(Exception):
    """A function cannot be patched. The message says why, in words that follow its name."""


@dataclass(frozen=True)
class Plan:
    """ShmemPatch records, and sentences on what they leave out."""

    patches: list[tuple[int | bytes, ...]]
    text: str

    def encode(self) -> bytes:
        """Return the answer to a ShmemPlanRequest."""
        text = self.text.encode(errors="backslashreplace")
        head = np.array([(len(self.patches), len(text))], SHMEM_PLAN)
        return head.tobytes() + np.array(self.patches, SHMEM_PATCH).tobytes() + text


class _Object:
    """The functions of an ELF file. Addresses are the file's own."""

    def __init__(self, elf: ELFFile) -> None:
        self._elf = elf
        self._segments = [one.header for one in elf.iter_segments("PT_LOAD")]
        tables = [*elf.iter_sections("SHT_SYMTAB"), *elf.iter_sections("SHT_DYNSYM")]
        # With numpy, because the program waits, and may have a million symbols.
        symbols = np.frombuffer(tables[0].data() if tables else b"", _SYMBOL)
        imported = symbols["name"][symbols["section"] == 0].tolist()
        symbols = symbols[(symbols["info"] & 15 == _FUNCTION_TYPE) & (symbols["section"] != 0)]
        self._names: bytes = elf.get_section(tables[0]["sh_link"]).data() if tables else b""
        self._symbols = symbols[np.argsort(symbols["value"], kind="stable")]
        self._starts = np.ascontiguousarray(self._symbols["value"], np.int64)
        prefix = SYMBOL_PREFIX.encode()
        self.imports_rocshmem = any(self._names.startswith(prefix, name) for name in imported)
        self.own = {
            self._name(name): (address, size)
            for name, address, size in self._symbols[["name", "value", "size"]].tolist()
            if self._names.startswith(prefix, name)
        }

    def is_empty(self, symbol: str) -> bool:
        """Say whether this is a function of rocSHMEM's that the compiler left without code.

        It does so for those that are not implemented. They have the next function's address.
        """
        return symbol in self.own and self.own[symbol][1] == 0

    def names_at(self, start: int, end: int) -> list[str]:
        """Return the functions that begin from `start` up to `end`."""
        first, last = self._starts.searchsorted([start, end])
        return [self._name(name) for name in self._symbols["name"][first:last].tolist()]

    def read(self, address: int, size: int) -> bytes:
        """Return code, cut short at the end of its segment."""
        for segment in self._segments:
            if 0 <= (offset := address - segment.p_vaddr) < segment.p_filesz:
                self._elf.stream.seek(segment.p_offset + offset)
                return bytes(self._elf.stream.read(min(size, segment.p_filesz - offset)))
        return b""

    def _name(self, offset: int) -> str:
        return self._names[offset : self._names.index(0, offset)].decode(errors="backslashreplace")


def plan(path: Path, base: int, stubs: int, thunk: int) -> Plan:
    """Plan for the object at `path`. The other arguments are those of ShmemPlanRequest."""
    try:
        with path.open("rb") as file:
            return _plan(_Object(ELFFile(file)), path, base, stubs, thunk)
    except (OSError, ELFError, ValueError) as error:
        return Plan([], f"{_ONLY_MPI}: {path} cannot be read ({error}).")


def _plan(code: _Object, path: Path, base: int, stubs: int, thunk: int) -> Plan:
    wanted = [symbol for symbol in code.own if symbol in _NOTIFY or describe(symbol)]
    wanted = [symbol for symbol in wanted if not code.is_empty(symbol)]
    if not wanted and code.imports_rocshmem:
        return Plan([], "")  # The library that it calls gets a plan of its own.
    if not wanted:
        return Plan(
            [],
            f"{_ONLY_MPI}, and device commands have no completion time: {path} has no symbols "
            "for rocSHMEM's functions. Trace a build that is not stripped.",
        )
    patches: list[tuple[int | bytes, ...]] = []
    skipped: defaultdict[str, list[str]] = defaultdict(list)
    done = set()
    # Of several names for one body, the shortest is the likeliest to be the one that was called.
    for symbol in sorted(wanted, key=lambda one: (len(one), one)):
        if (address := code.own[symbol][0]) in done:
            continue
        try:
            _check_meaning(code, symbol)
            patches.append(_patch(code, symbol, base, len(patches), stubs, thunk))
            done.add(address)
        except UnsafeError as error:
            skipped[str(error)].append(_name_of(symbol))
    return Plan(patches, " ".join(_sentences(skipped, wanted)))


def _sentences(skipped: dict[str, list[str]], wanted: list[str]) -> Iterator[str]:
    if count := sum(map(len, skipped.values())):
        yield (
            f"{count:,} of rocSHMEM's {len(wanted):,} functions are not patched, and show as "
            "what they call."
        )
    for reason, names in skipped.items():
        distinct = sorted(set(names))
        yield f"{reason}: {first_few(distinct, len(distinct), _MOST_NAMES)}."
    if _NOTIFY.keys().isdisjoint(wanted):
        yield "Device commands have no completion time: there is no symbol for Queue::notify."


def _name_of(symbol: str) -> str:
    function = describe(symbol)
    return (function.name if isinstance(function, Function) else function) or "Queue::notify"


def _check_meaning(code: _Object, symbol: str) -> None:
    """Refuse a function whose calls we would misread."""
    if isinstance(describe(symbol), str) or len(symbol) >= SHMEM_PATCH["symbol"].itemsize:
        raise UnsafeError("Unknown parameters")
    address = code.own[symbol][0]
    for other in code.names_at(address, address + 1):
        is_harmless = other.startswith(f"{symbol}.") or code.is_empty(other)
        if not is_harmless and _meaning(other) != _meaning(symbol):
            raise UnsafeError("Merged with another function")


def _meaning(symbol: str) -> Function | str:
    function = describe(symbol)
    return replace(function, name=None, datatype=None) if isinstance(function, Function) else symbol


def _patch(
    code: _Object, symbol: str, base: int, number: int, stubs: int, thunk: int
) -> tuple[int | bytes, ...]:
    if number == MAX_SHMEM_PATCHES:
        raise UnsafeError(f"Beyond the limit of {number:,} patches")
    entry, size = code.own[symbol]
    start = entry + (4 if code.read(entry, 4) == _BRANCH_TARGET_MARK else 0)
    ahead = code.read(start, _JUMP_BYTES - 1 + _LONGEST_INSTRUCTION)
    moved = _displaced(ahead, base + start, base + entry + size)
    end = max(moved[-1].next_ip, base + start + _JUMP_BYTES) - base
    if code.names_at(entry + 1, end):
        raise UnsafeError("Too short")
    for address, length in (code.own[symbol], code.own.get(f"{symbol}.cold", (0, 0))):
        for instruction in Decoder(64, code.read(address, length), ip=address):
            if instruction.is_invalid:
                raise UnsafeError("Unknown instructions")
            # A jump to the very start too, as each turn of such a loop would nest one call deeper.
            if entry <= instruction.near_branch_target < end:
                raise UnsafeError("A branch into the first instructions")
    stub = stubs + number * _STUB_BYTES
    head = struct.pack("<BI6sQ", 0x68, number, bytes.fromhex("ff2500000000"), thunk)
    back = Instruction.create_branch(Code.JMP_REL32_64, moved[-1].next_ip)
    body = head + _encode([*moved, back], stub + len(head))
    distance = stub - (base + start + _JUMP_BYTES)
    if len(body) > _STUB_BYTES or abs(distance) >= 1 << 31:
        raise UnsafeError("Too far from free memory")
    role = _NOTIFY.get(symbol, ShmemPatchRole.CALL)
    original, jump = ahead[: end - start], struct.pack("<Bi", 0xE9, distance)
    resume = stub + len(head)
    return base + start, resume, role, len(original), original, jump, body, symbol.encode()


def _displaced(code: bytes, start: int, end: int) -> list[Instruction]:
    """Return the instructions that a jump at `start` overwrites, in a function that ends at `end`.

    A function that is shorter than a jump may lend the padding after it.
    """
    moved: list[Instruction] = []
    for instruction in Decoder(64, code, ip=start):
        if instruction.is_invalid:
            raise UnsafeError("Unknown instructions")
        has_left = bool(moved) and moved[-1].flow_control not in _GOING_ON
        if instruction.ip >= end:
            if not has_left or instruction.mnemonic not in (Mnemonic.NOP, Mnemonic.INT3):
                break
        elif has_left:
            raise UnsafeError("A branch into the first instructions")
        elif instruction.flow_control in _CALLS:
            # Its return address would lie in the stub, where no debugger or exception can unwind.
            raise UnsafeError("A call among the first instructions")
        else:
            moved.append(instruction)
        if instruction.next_ip >= start + _JUMP_BYTES:
            return moved
    raise UnsafeError("Too short")


def _encode(instructions: list[Instruction], address: int) -> bytes:
    encoder = BlockEncoder(64)
    encoder.add_many(instructions)
    try:
        return encoder.encode(address)
    except ValueError as error:
        raise UnsafeError("Too far from free memory") from error
