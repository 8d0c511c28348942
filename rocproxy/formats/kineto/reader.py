"""Imports the JSON of PyTorch's profiler: a file for each process."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rocproxy.errors import SourceError
from rocproxy.formats.import_.operations import note_stream_queues
from rocproxy.formats.import_.reading import ImportedProcess, Reading
from rocproxy.formats.import_.recognising import Sample
from rocproxy.formats.kineto.events import COPY, NULL, Events
from rocproxy.formats.kineto.tables import process_of
from rocproxy.text import plural

_KEYS = re.compile(rb'"(traceEvents|deviceProperties|distributedInfo)"\s*:')
# Other programs write `traceEvents` too, but without any of these.
_SIGNS = re.compile(
    rb'"(schemaVersion|deviceProperties|distributedInfo)"\s*:'
    rb'|"cat"\s*:\s*"(cpu_op|user_annotation|python_function|cuda_runtime|kernel|ac2g)"'
)
_RANK_IN_PATH = re.compile(r"rank[-_.]?([0-9]+)", re.IGNORECASE)
_ALWAYS_LACKING = {"barriers", "headers", "signals", "lds", "scratch", "depth"}


@dataclass(eq=False)
class _Profile:
    """A file that has work of the GPU."""

    events: Events
    work: pd.DataFrame

    @property
    def owner(self) -> object:
        """What the profiles of one process have in common."""
        events = self.events
        return events.rank, events.pid, *_RANK_IN_PATH.findall(str(events.path))

    @property
    def start(self) -> int:
        """When its work began."""
        return self.events.base_time + int(self.work["start"].min())


def recognise(sample: Sample) -> bool:
    """Say whether a file is of PyTorch's profiler."""
    starts_as_json = sample.head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{")
    return starts_as_json and bool(_KEYS.search(sample.head) and _SIGNS.search(sample.head))


def read(paths: Sequence[Path], reading: Reading) -> list[ImportedProcess]:
    """Return a process for each file that has work of the GPU."""
    reading.expected += sum(path.stat().st_size for path in paths)
    reading.lacks |= _ALWAYS_LACKING
    every = [_Profile(events, events.work.take()) for events in (Events(p, reading) for p in paths)]
    profiles = _latest([one for one in every if (one.work["kind"] != COPY).any()], reading)
    if not profiles:
        if reading.first_unread:
            raise SourceError(f"No kernel could be understood. See {reading.first_unread}")
        raise SourceError(
            f"{paths[0]} is of PyTorch's profiler, but has no kernel. Profile with "
            "ProfilerActivity.CUDA, which on ROCm records HIP and the GPU."
        )
    reading.files += [one.events.path for one in profiles]
    _number_gpus(profiles, reading)
    _describe(profiles, reading)
    processes = [process_of(one.events, one.work, reading) for one in profiles]
    _check_ranks(processes, max(one.events.world_size for one in profiles), reading)
    if not any(len(process.ranges) for process in processes):
        reading.lacks.add("ranges")
    if any(len(process.stacks) for process in processes):
        reading.notes.append("A site's line is where its function begins.")
    return processes


def _latest(profiles: list[_Profile], reading: Reading) -> list[_Profile]:
    """Keep each process's last profile. Joined, the time between two would pass for idle time."""
    latest = {one.owner: one for one in sorted(profiles, key=lambda one: one.start)}
    kept = [
        one
        for one in profiles
        if latest[one.owner] is one or (one.events.pid is None and one.events.rank is None)
    ]
    if len(kept) < len(profiles):
        reading.notes.append("Of several profiles of one process, only the last is imported.")
    return kept


def _number_gpus(profiles: list[_Profile], reading: Reading) -> None:
    """The profiler's `device` is mostly the driver's number, which counts CPUs too."""
    used = sorted({int(device) for one in profiles for device in one.work["device"].unique()})
    is_own = all(one.events.own for one in profiles)
    positions = {device: device if is_own else at for at, device in enumerate(used)}
    for one in profiles:
        one.work["gpu"] = one.work["device"].map(positions).astype("int32")
    if any(device != position for device, position in positions.items()):
        devices = ", ".join(map(str, used))
        reading.notes.append(f"`gpu` counts the GPUs that were used: device {devices}.")


def _describe(profiles: list[_Profile], reading: Reading) -> None:
    """Note what the files cannot tell, and keep an export simulated, untimed or incomplete."""
    if any((one.work["queue"][one.work["kind"] != COPY] == NULL).any() for one in profiles):
        note_stream_queues(reading)
    problems: dict[str, None] = {}
    for own in filter(None, (one.events.own for one in profiles)):
        reading.simulated |= bool(own.get("simulated"))
        if not own.get("timed"):
            reading.lacks.add("gpu_times")
        notes = own.get("notes")
        for note in map(str, notes if isinstance(notes, list) else ()):
            if note.startswith("Incomplete: "):
                problems[note.removeprefix("Incomplete: ")] = None
    for message in problems:
        reading.flaw("incomplete_export", 1, message)


def _check_ranks(processes: list[ImportedProcess], world_size: int, reading: Reading) -> None:
    ranks = [process.rank for process in processes if process.rank is not None]
    if len(set(ranks)) < len(ranks):
        reading.notes.append("Several files have the same rank, so they are not of one job.")
        for process in processes:
            process.rank = None
    elif 0 < len(ranks) < world_size:
        reading.notes.append(f"It has {len(ranks):,} of the job's {plural(world_size, 'rank')}.")
