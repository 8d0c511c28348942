"""Imports the packets that HIP logs with AMD_LOG_LEVEL."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow.compute as pc

from rocproxy.errors import SourceError
from rocproxy.formats.hip_log import lines
from rocproxy.formats.hip_log.process import LoggedProcess
from rocproxy.formats.import_.reading import ImportedProcess, Reading, excerpt, lines_of, open_text
from rocproxy.formats.import_.recognising import Sample
from rocproxy.text import plural

_FIX = "Run the program again with AMD_LOG_LEVEL=5, and AMD_LOG_MASK unset."
_PID_IN_NAME = re.compile(r".*_([0-9]{1,9})")  # as AMD_LOG_LEVEL_FILE names a file


def recognise(sample: Sample) -> bool:
    """Say whether a file has a line of HIP's log near its start."""
    return sample.is_text and bool(re.search(lines.ANY_LINE.encode(), sample.head))


def read(paths: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
    """Return the processes that sent packets. There are none if no file is a log of HIP's."""
    reading.lacks |= {"gpu_times", "ranges"}
    reading.expected = sum(path.stat().st_size for path in paths)
    logs = [log for log in (_Log(path, reading) for path in paths) if log.own_lines]
    if logs and not any(one.has_packets for log in logs for one in log.processes.values()):
        raise SourceError(_why_no_packets(logs[0], reading))
    processes = [process for log in logs for process in log.finish()]
    if others := sum(log.other_lines for log in logs):
        reading.notes.append(f"Left out as not HIP's: {plural(others, 'line')} of other output.")
    if not any(len(process.copies) for process in processes):
        reading.lacks.add("copies")  # AMD_LOG_MASK may have hidden them.
    return processes


def _why_no_packets(log: "_Log", reading: Reading) -> str:
    if reading.first_unread:
        return f"No packet could be understood. See {reading.first_unread}"
    if log.level < 5 and (log.level < 4 or any(p.has_names for p in log.processes.values())):
        return f"{log.path} is HIP's log up to level {log.level}, which has no packets. {_FIX}"
    return (
        f"{log.path} is HIP's log, but has no packets: the program launched nothing, or the level "
        f"or the mask hid them. {_FIX}"
    )


class _Log:
    """One file, which several processes may have written to."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self.path, self._reading = path, reading
        self.processes: dict[tuple[str | None, int | None], LoggedProcess] = {}
        self.own_lines = self.other_lines = self.level = 0
        with open_text(path) as file:
            for block in reading.blocks(file):
                self._read(block if block.endswith("\n") else self._without_cut_line(block))

    def _without_cut_line(self, block: str) -> str:
        """Drop a last line that has no end: it was cut, and a cut number looks like a whole one."""
        whole, end, last = block.rpartition("\n")
        is_ours = re.search(lines.ANY_LINE, last) or re.match(":[0-9]:|:[0-9]?$", last)
        if not is_ours:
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
        texts, first = lines_of(block), self.own_lines + self.other_lines + 1
        own = pc.match_substring_regex(texts, lines.ANY_LINE).true_count
        self.own_lines += own
        self.other_lines += len(texts) - own
        if not any(process.has_packets for process in self.processes.values()):
            for level in range(self.level + 1, 7):
                pattern = lines.ANY_LINE.replace("[0-9]", str(level), 1)
                if pc.match_substring_regex(texts, pattern).true_count:
                    self.level = level
        relevant = pc.indices_nonzero(pc.match_substring_regex(texts, lines.RELEVANT_LINE))
        for at, text in zip(relevant.to_pylist(), texts.take(relevant).to_pylist(), strict=True):
            if not self._add(text):
                self._reading.unread(
                    self.path, first + at, f"{excerpt(text)} is not a whole packet"
                )

    def _add(self, text: str) -> bool:
        prefix = lines.PREFIX.search(text)
        if not prefix:
            is_packet = "Header = 0x" in text and "(type=" in text
            return not is_packet or bool(lines.RUNTIME_LINE.search(text))
        time, pid, thread = prefix.groups()
        tag = lines.RANK_TAG.fullmatch(text, 0, prefix.start()) if prefix.start() else None
        rank = int(tag[tag.lastindex or 0]) if tag else None
        if (process := self.processes.get((pid, rank))) is None:
            process = self.processes[pid, rank] = LoggedProcess(int(pid) if pid else None, rank)
        message = text[prefix.end() :]
        # Another line of HIP's inside this one means that this one was cut.
        if " us: " in message and lines.PREFIX.search(message):
            return False
        return process.add(int(time) * 1000, thread, message)

    def finish(self) -> list[ImportedProcess]:
        """Return the processes that sent packets."""
        self._reading.files.append(self.path)
        found = []
        for process in self.processes.values():
            if process.pid is None and process.starts > 1:
                raise SourceError(
                    f"{self.path} mixes {process.starts} processes, and at its level the lines do "
                    f"not say whose they are. {_FIX}"
                )
            if process.pid is None and (named := _PID_IN_NAME.fullmatch(self.path.name)):
                process.pid = int(named[1])
            if process.has_packets:
                found.append(process.finish(self.path, self._reading))
            elif process.has_names:
                message = f"A process in {self.path} launched kernels, but logged no packet. {_FIX}"
                self._reading.flaw("missing_packets", 1, message)
        return sorted(found, key=lambda process: (process.rank or 0, process.pid or 0))
