"""The lines of HIP's log that matter, in the spellings of ROCm 5.2 to 7.x."""

import re
from typing import Any

from rocproxy.trace import aql
from rocproxy.trace.tables.packets import SCOPES
from rocproxy.trace.tables.schema import DEP_SIGNALS

UNKNOWN = (1 << 64) - 1  # stands for null among a packet's numbers

# Arrow matches these, as it skips the other lines far more quickly than Python can.
LINE_START = r":[0-9]:[^:]*: *[0-9]+ *: [0-9]"
ANY_LINE = rf"{LINE_START}[0-9]*d? us:"
FIELDS = r"(?:workgroup|seg_size|kernel_obj|kernarg_address|_signal)=[\[0-9]"
FAULT_START = re.compile(
    r"Memory access fault by GPU|HW Exception by GPU|Memory critical error by|Memory Fault Error"
    r"|HW Exception Error|(?:Callback: Queue \w+|\w+::callbackQueue) [aA]borting with"
    r"|Queue error - HSA_STATUS"
)
RELEVANT_LINE = (
    r"HWq=|Header = 0x|hader ?[nN]ame :|HSA [A-Za-z ]*[cC]opy|Gfx Major|Initi?alizing [Hr]"
    rf"|gpu agent=|[ \]]hip\w+(?: \(|: Returned)|{FAULT_START.pattern}"
)

# The program's own output, or a launcher's tag, may come first on the line.
PREFIX = re.compile(
    r":[0-9]:[^:]{0,256}: *[0-9]+ *: ([0-9]{1,15})d? us: *"
    r"(?:(?:\[pid:)?([0-9]{1,9}) *(?:: \[)?tid: ?(\w+)\] *)?"
)
# ROCr logs the packets of its internal queues, which are not the program's, without a level.
RUNTIME_LINE = re.compile(r":amd_\w{1,64}\.cpp *:|\[\*\*\*rocr\*\*\*\]")

_HEX = "0x([0-9a-f]{1,16})"
# Its groups are the ring, the queue's id, a dispatch's shared fields, its kernarg, a barrier's
# shared fields, the signal, correlation, rptr and wptr. Shared fields repeat in many packets.
# An extended dispatch also has a signal that it waits for, which `DEPENDENCY` finds.
PACKET = re.compile(
    rf"(?:SWq=\w+, )?HWq={_HEX}, (?:id=([0-9]+), ?)?"
    rf"(?:(.*), kernarg_address={_HEX}(?:, dep_signal=\w+)?|(.*)), "
    rf"completion_signal={_HEX}"
    r"(?:, correlation_id=([0-9]{1,19}))?(?:, rptr=([0-9]{1,18}), wptr=([0-9]{1,18}))?(?:, .*)? *"
)
DEPENDENCY = re.compile(r", dep_signal=0x[0-9a-f]{1,16}")
# ROCm 5.2 prints no more than this of a barrier-value packet.
BARE_PACKET = re.compile(rf"HWq={_HEX}, (BarrierValue Header = \w+ AmdFormat = \w+) *")
NAME = re.compile(r"(?:Graph )?(?:ShaderName|shader name) : (.+?)(?:, device id : [0-9]+)? *")
COPY = re.compile(r"HSA (?:Async |Asycn )?Copy .*completion_signal=")
COPY_FAILED = "HSA copy failed"  # HIP then does it with a kernel.
STAGED = re.compile(r"HSA Async Copy staged (H2D|D2H)")
CREATED = re.compile(rf"Created SWq=\w+ (?:to map on )?HWq={_HEX} (?:with )?size ([0-9]{{1,9}})")
AGENT = re.compile(r"Numa selects .* gpu agent=(0x[0-9a-f]+)")
TARGET = re.compile(r"Gfx Major/Minor/Stepping: ([0-9]{1,2})/([0-9]{1,2})/([0-9]{1,2})")
STARTED = re.compile(r"Initi?alizing (?:HSA|runtime) stack")

_FIELD = re.compile(r"(\w+) ?[=:] ?(\[[^\]]*\]|\w+)")
_CONDITIONS = ("EQ", "NE", "LT", "GTE")
_DIRECTIONS = {"H2D": "host_to_device", "D2H": "device_to_host"}
_ENGINES = {"1": "D2H", "2": "H2D"}
_SEGMENTS = {"scratch": "private_seg_size", "lds": "group_seg_size"}


def without_last_number(line: str) -> str | None:
    """Return an unfinished line without its last number, or None if it lacks more than that."""
    start, found, tail = line.rpartition(", completion_signal=")
    if not found or "Header = " not in start:
        return None
    signal, comma, _ = tail.partition(",")
    return start + found + (signal if comma or signal == "0x0" else hex(UNKNOWN))


def packet_columns(text: str) -> dict[str, Any]:
    """Decode the fields that many packets share. Raise KeyError or ValueError if one is missing."""
    fields = dict(_FIELD.findall(text))
    header = _number(fields["Header"], 16)
    columns: dict[str, Any] = {
        "header": header,
        "barrier": bool(header >> 8 & 1),
        "acquire": SCOPES[header >> 9 & 3],
        "release": SCOPES[header >> 11 & 3],
    }
    # The header gives the kind, since HIP logs other types of packet as "Dispatch" too.
    kind = aql.kind_of(header & 0xFF)
    if header & 0xFF == 0:
        spelled = "3" if "cluster_count" in fields else fields.get("AmdFormat") or fields["setup"]
        columns["vendor_format"] = _number(spelled, 16) & 0xFF
        kind = aql.kind_of(0, columns["vendor_format"])
    if kind == "dispatch":
        columns |= _dispatch(fields)
        if "dep_signal" in fields:
            columns["dep_signal_0"] = _number(fields["dep_signal"], 64)
    elif "dep_signal" in fields:
        signals = _numbers(fields["dep_signal"], 5, 64)
        columns |= dict(zip(DEP_SIGNALS, signals, strict=True))
    elif "cond" in fields:
        value = _number(fields["value"], 64)
        columns |= {
            "dep_signal_0": _number(fields["signal"], 64),
            "wait_value": value - (value >> 63 << 64),
            "wait_mask": _number(fields["mask"], 64),
            "wait_condition": _CONDITIONS.index(fields["cond"]),
        }
    return columns | {"kind": kind}


def _dispatch(fields: dict[str, str]) -> dict[str, int]:
    workgroup = _numbers(fields["workgroup"], 3, 16)
    columns = {name: _number(fields[field], 32) for name, field in _SEGMENTS.items()}
    if "cluster_count" in fields:
        clusters = _numbers(fields["cluster_count"], 3, 32), _numbers(fields["cluster_size"], 3, 8)
        grid = [
            count * size * items for count, size, items in zip(*clusters, workgroup, strict=True)
        ]
    else:
        grid = _numbers(fields["grid"], 3, 32)
        columns["dimensions"] = _number(fields["setup"], 16) & 3
    for axis, items, group in zip("xyz", grid, workgroup, strict=True):
        columns |= {f"grid_{axis}": items, f"workgroup_{axis}": group}
    return columns | {"kernel_object": _number(fields["kernel_obj"], 64)}


def copy_columns(text: str, staged: str | None) -> dict[str, Any]:
    """Decode a copy. `staged` is H2D or D2H if this line or the one before it said so."""
    fields = dict(_FIELD.findall(text))
    spelled = {"source": "src", "destination": "dst", "completion_signal": "completion_signal"}
    columns: dict[str, Any] = {
        name: _number(fields[field], 64) for name, field in spelled.items() if field in fields
    }
    if "size" in fields:
        columns["bytes"] = _number(fields["size"], 63)
    way = staged or _ENGINES.get(fields.get("engineType", ""), "")
    return columns | {"direction": _DIRECTIONS.get(way)}


def _numbers(text: str, count: int, bits: int) -> list[int]:
    numbers = [_number(one, bits) for one in text.strip("[]").split(",")]
    if len(numbers) != count:
        raise ValueError(text)
    return numbers


def _number(text: str, bits: int) -> int:
    # HIP prints some 32-bit fields as 64, with whatever the stack held above them.
    return int(text, 0) & (1 << bits) - 1
