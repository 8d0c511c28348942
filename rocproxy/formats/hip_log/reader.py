"""Imports the packets, calls and faults that HIP logs with AMD_LOG_LEVEL."""

import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from rocproxy.errors import SourceError
from rocproxy.formats.hip_log import lines, wrapping
from rocproxy.formats.hip_log.process import LoggedProcess
from rocproxy.formats.hip_log.wrapping import Tag
from rocproxy.formats.import_.opening import open_text, plain_name
from rocproxy.formats.import_.reading import ImportedProcess, Reading, excerpt
from rocproxy.formats.import_.recognising import Sample
from rocproxy.text import clip, plural
from rocproxy.trace.masking import mask_text

_FIX = "Run the program again with AMD_LOG_LEVEL=5, and AMD_LOG_MASK unset."
_WRAPPED = (
    "was wrapped, as by a terminal or a mail program. Keep the log with `2> FILE`, not by copying"
)
_LONGEST_FAULT = 4096
_PID_IN_NAME = re.compile(r".*_([0-9]{1,9})")  # as AMD_LOG_LEVEL_FILE names a file


def recognise(sample: Sample) -> bool:
    """Say whether a file has a line of HIP's log near its start."""
    return sample.is_text and bool(re.search(lines.ANY_LINE.encode(), sample.head))


def read(paths: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
    """Return the processes that sent packets. There are none if no file is a log of HIP's."""
    reading.lacks |= {"gpu_times", "ranges"}
    reading.expected = sum(path.stat().st_size for path in paths)
    logs = [log for log in (_Log(path, reading) for path in paths) if log.own_lines or log.faults]
    found = [process for log in logs for process in log.processes.values()]
    by_name = not any(process.has_packets for process in found)
    if logs and by_name:
        if any(log.has_broken_packets for log in logs):
            raise SourceError(f"No packet could be understood. See {reading.first_unread}")
        if not any(process.has_names for process in found):
            raise SourceError(_why_no_packets(logs))
    _share_faults(logs, reading)
    processes = [process for log in logs for process in log.finish(by_name=by_name)]
    if others := sum(log.other_lines for log in logs):
        reading.notes.append(f"Left out as not HIP's: {plural(others, 'line')} of other output.")
    if not any(len(process.copies) for process in processes):
        reading.lacks.add("copies")  # AMD_LOG_MASK may have hidden them.
    return processes


def _why_no_packets(logs: Sequence["_Log"]) -> str:
    for log in logs:
        if log.faults:
            fault = log.faults[0].rstrip(". ")
            return f'{log.path} reports a fault, "{fault}", but no launch to suspect. {_FIX}'
    log = logs[0]
    if log.level < 3:
        return f"{log.path} is HIP's log up to level {log.level}, which has no packets. {_FIX}"
    return (
        f"{log.path} is HIP's log, but has no packets: the program launched nothing, or the level "
        f"or the mask hid them. {_FIX}"
    )


def _share_faults(logs: Sequence["_Log"], reading: Reading) -> None:
    """With AMD_LOG_LEVEL_FILE, the runtime's report of a fault is in a file of its own."""
    found = [process for log in logs for process in log.processes.values()]
    for log in logs:
        for fault in log.faults if not log.working() else ():
            _blame(fault, found, reading)


def _blame(fault: str, processes: Sequence[LoggedProcess], reading: Reading) -> None:
    """Give a fault to its process. The line has no pid, but may have the handle of its GPU."""
    working = [one for one in processes if one.has_packets or one.has_names]
    owners = [one for one in working if any(f"{agent})" in fault for agent in one.agents)]
    for process in owners or working:
        process.add_fault(fault)
    if len(owners or working) > 1:
        reading.notes.append("The log does not say which process had the fault, so each shows it.")


class _Log:
    """One file, which several processes may have written to."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self._reading = path, reading
        self.processes: dict[tuple[str | None, Tag], LoggedProcess] = {}
        self.faults: list[str] = []
        self.has_broken_packets = False
        self._has_line_numbers: bool | None = None
        self.own_lines = self.other_lines = self.level = 0
        with open_text(path) as file:
            for block in reading.blocks(file):
                self._read(block if block.endswith("\n") else self._without_cut_line(block))

    def working(self) -> list[LoggedProcess]:
        """Return the processes that have sent work so far."""
        return [one for one in self.processes.values() if one.has_packets or one.has_names]

    def _without_cut_line(self, block: str) -> str:
        """Drop a last line that has no end: it was cut, and a cut number looks like a whole one."""
        whole, end, last = block.rpartition("\n")
        is_ours = re.search(lines.ANY_LINE, last) or re.match(":[0-9]:|:[0-9]?$", last)
        if not is_ours or lines.FAULT_START.search(last) or last.endswith(('"}', "]}")):
            return block
        if packet := lines.without_last_number(last):
            self._reading.notes.append(
                f"{self.path} has no line end, so its last number is unsure."
            )
            return whole + end + packet
        self._reading.flaw(
            "cut_off",
            1,
            f"{self.path} ends inside a line, which is left out. If it is whole, add a line end.",
        )
        return whole + end

    def _read(self, block: str) -> None:
        texts, first = wrapping.unwrapped(block), self.own_lines + self.other_lines + 1
        own = pc.match_substring_regex(texts, lines.ANY_LINE).true_count
        self.own_lines += own
        self.other_lines += len(texts) - own
        if not self.working():
            for level in range(self.level + 1, 4):
                pattern = lines.ANY_LINE.replace("[0-9]", str(level), 1)
                if pc.match_substring_regex(texts, pattern).true_count:
                    self.level = level
        relevant = pc.indices_nonzero(pc.match_substring_regex(texts, lines.RELEVANT_LINE))
        chosen = texts.take(relevant).to_pylist()
        if self._has_line_numbers is None and own:
            self._has_line_numbers = _are_line_numbers(chosen)
        for at, text in zip(relevant.to_pylist(), chosen, strict=True):
            if not self._add(text):
                self.has_broken_packets |= "Wq=" in text or "Header = " in text
                self._reading.unread(self.path, first + at, _why_unread(texts, at))

    def _add(self, text: str) -> bool:
        prefix = lines.PREFIX.search(text)
        may_be_fault = " by " in text or "rror" in text or "borting" in text
        if may_be_fault and (fault := lines.FAULT_START.search(text)):
            start = (prefix or fault).start()
            self._add_fault(text[fault.start() :], prefix and prefix[2], self._tag(text[:start]))
            return True
        if not prefix:
            is_packet = "Header = 0x" in text and "(type=" in text and "HWq=" in text
            return not is_packet or bool(lines.RUNTIME_LINE.search(text))
        time, pid, thread = prefix.groups()
        tag = self._tag(text[: prefix.start()])
        if (process := self.processes.get((pid, tag))) is None:
            process = self.processes[pid, tag] = LoggedProcess(int(pid) if pid else None, tag.rank)
        message = text[prefix.end() :]
        # Another line of HIP's inside this one means that this one was cut.
        if " us: " in message and lines.PREFIX.search(message):
            return False
        return process.add(int(time) * 1000, thread, message)

    def _tag(self, text: str) -> Tag:
        tag = wrapping.tag_of(text)
        return Tag() if self._has_line_numbers and tag.label is not None else tag

    def _add_fault(self, text: str, pid: str | None, tag: Tag) -> None:
        fault = clip(mask_text(text.strip()), _LONGEST_FAULT)
        self.faults.append(fault)
        own = [
            process
            for (its_pid, its_tag), process in self.processes.items()
            if pid in (None, its_pid) and tag in (Tag(), its_tag)
        ]
        _blame(fault, own or [*self.processes.values()], self._reading)

    def finish(self, *, by_name: bool) -> list[ImportedProcess]:
        """Return the processes that sent packets or, `by_name`, those that launched kernels."""
        self._reading.files.append(self.path)
        # srun counts from 0. Other bare numbers only tell processes apart.
        if any(tag.label == 0 for _, tag in self.processes):
            for (_, tag), process in self.processes.items():
                process.rank = tag.rank if tag.label is None else tag.label
        found = []
        for process in self.processes.values():
            if process.pid is None and process.starts > 1:
                raise SourceError(
                    f"{self.path} mixes {process.starts} processes, and at its level the lines do "
                    f"not say whose they are. {_FIX}"
                )
            if process.pid is None and (named := _PID_IN_NAME.fullmatch(plain_name(self.path))):
                process.pid = int(named[1])
            if process.has_packets or (by_name and process.has_names):
                found.append(process.finish(self.path, self._reading))
            elif process.has_names:
                message = f"A process in {self.path} launched kernels, but logged no packet. {_FIX}"
                self._reading.flaw("missing_packets", 1, message)
        return sorted(found, key=lambda process: (process.rank or 0, process.pid or 0))


def _are_line_numbers(texts: Sequence[str]) -> bool:
    """Say whether each line has a bare number of its own before it."""
    found = filter(None, map(lines.PREFIX.search, texts[:1000]))
    labels = [wrapping.tag_of(prefix.string[: prefix.start()]).label for prefix in found]
    return 0 not in labels and len(set(labels)) == len(labels)


def _why_unread(texts: pa.Array, at: int) -> str:
    text, *later = texts[at : at + 6].to_pylist()
    rest = takewhile(lambda line: not re.search(lines.LINE_START, line), later)
    if any(re.search(lines.FIELDS, line) for line in rest):
        return f"the line {_WRAPPED}"
    return f"{excerpt(text)} is not a whole {'name' if 'ame : ' in text else 'packet'}"
