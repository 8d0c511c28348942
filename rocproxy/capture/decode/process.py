"""All that is known of a traced process. Only events change it, so a journal can rebuild it."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from rocproxy.capture.decode.clock import Clock
from rocproxy.capture.decode.kernels import Kernels
from rocproxy.capture.decode.queues import QueueHistory
from rocproxy.capture.decode.stacks import Stacks
from rocproxy.capture.spool.endings import abrupt_cause
from rocproxy.capture.spool.events import Event, NoteKind, note, parse
from rocproxy.capture.spool.layout import Ending, EventKind, FactKey
from rocproxy.trace.compute import arrays
from rocproxy.trace.files.store import queue_number
from rocproxy.trace.ranks import rank_and_size

Row = dict[str, Any]

_QUEUE_EVENTS = (
    EventKind.QUEUE_CREATED,
    EventKind.QUEUE_PRIORITY,
    EventKind.QUEUE_ERROR,
    EventKind.QUEUE_DESTROYED,
    NoteKind.PROGRESS,
)


class Process:
    """Takes a process's events, and gives the rows that describe it."""

    def __init__(self, number: int, pid: int) -> None:
        self.number = number
        self.clock = Clock()
        self.kernels = Kernels()
        self.stacks = Stacks()
        self.queues: defaultdict[int, QueueHistory] = defaultdict(QueueHistory)
        self.newest_ticks = 0
        self.latest: dict[int, Event] = {}  # by kind, of the events that only a decoder reads
        self.unsaved = bytearray()  # the events that the journal does not have yet
        self._pid = pid
        self._first_anchor: Event | None = None
        self._facts: defaultdict[int, list[str]] = defaultdict(list)
        self._agents: dict[int, Event] = {}
        self._new_kernels: list[tuple[int, Row]] = []

    def learn(self, events: bytes) -> None:
        """Take new events, and keep them for the journal."""
        for event in parse(events):
            self.apply(event)
            self.unsaved += event.data

    def extend_clock(self, ticks: int) -> None:
        """Make the clock cover `ticks`, so that their time is the same in every table."""
        if (time := self.clock.extrapolate(ticks)) is not None:
            self.learn(note(NoteKind.KNOT, ticks, time))

    def apply(self, event: Event) -> None:
        """Take the next event, which may come from the journal."""
        self.newest_ticks = max(self.newest_ticks, event.ticks)
        match event.kind:
            case EventKind.ANCHOR:
                self._first_anchor = self._first_anchor or event
                self.clock.add_anchor(event.ticks, event["boot_ns"])
            case NoteKind.KNOT:
                self.clock.add_knot(event.ticks, event["time"])
            case EventKind.FACT:
                self._facts[event["key"]].append(event.text)
            case EventKind.AGENT:
                self._agents[event["handle"]] = event
            case EventKind.CODE_OBJECT:
                self.kernels.add_code_object(event)
            case EventKind.KERNEL:
                agent = self._agent_columns(event["agent"])
                row = agent | self.kernels.add(event, agent.get("agent"))
                self._new_kernels.append((event.ticks, row))
            case kind if kind in Stacks.KINDS:
                self.stacks.apply(event)
            case kind if kind in _QUEUE_EVENTS:
                self._apply_to_queue(self.queues[event["queue"]], event)
            case kind:
                self.latest[kind] = event

    def _apply_to_queue(self, queue: QueueHistory, event: Event) -> None:
        match event.kind:
            case EventKind.QUEUE_CREATED:
                # Now, because a handle can name another agent after the next hsa_init.
                queue.created, queue.agent = event, self._agent_columns(event["agent"])
            case EventKind.QUEUE_PRIORITY:
                queue.priority = event["priority"]
            case EventKind.QUEUE_ERROR:
                queue.error = event.text or f"status {event['status']:#x}"
            case EventKind.QUEUE_DESTROYED:
                queue.destroyed = event
            case NoteKind.PROGRESS:
                queue.recorded, queue.next_index = event["recorded"], event["next_index"]
                queue.repeated = event["repeated"]

    def identity(self) -> dict[str, int | None]:
        """Return the columns that every table has."""
        variables = dict(text.partition("=")[::2] for text in self._facts[FactKey.VARIABLE])
        return {"process": self.number, "pid": self._pid, "rank": rank_and_size(variables)[0]}

    def identity_columns(self, length: int) -> dict[str, pa.Array]:
        """Return `identity` as columns of that many rows."""
        identity = self.identity().items()
        return {name: arrays.constant(value, pa.int32(), length) for name, value in identity}

    @property
    def plugins(self) -> list[str]:
        """The names of its plugins, in the order in which they are called."""
        return self.facts(FactKey.PLUGIN)

    def facts(self, key: FactKey) -> list[str]:
        """Return the texts of its facts with one key, oldest first."""
        return list(self._facts[key])

    def gpu_name(self, gpu: int) -> str | None:
        """Return the target of the GPU at that position, such as gfx90a."""
        return next((agent.text for agent in self._agents.values() if agent["gpu"] == gpu), None)

    def take_kernel_rows(self) -> list[Row]:
        """Return the rows of the kernels that were loaded since the last call."""
        identity, new, self._new_kernels = self.identity(), self._new_kernels, []
        times = self.clock.each([ticks for ticks, _ in new])
        return [identity | row | {"loaded": at} for at, (_, row) in zip(times, new, strict=True)]

    def queue_rows(self, drained: bool) -> list[Row]:
        """Return the rows of its queues. `drained` is as for `QueueHistory.columns`."""
        identity = self.identity()
        rows = {
            local: identity | {"queue": queue_number(self.number, local)} | queue.columns(drained)
            for local, queue in self.queues.items()
        }
        for column in ("created", "destroyed"):
            events = {n: event for n, q in self.queues.items() if (event := getattr(q, column))}
            times = self.clock.each([event.ticks for event in events.values()])
            for local, time in zip(events, times, strict=True):
                rows[local][column] = time
        return list(rows.values())

    def row(self, header: Mapping[str, int], running: bool) -> Row:
        """Return its own columns of `processes`, given the header of its spool."""
        gpus = {agent["node"]: agent.text for agent in self._agents.values() if agent["gpu"] >= 0}
        exited = header["ending"] == Ending.EXITED
        runtime_file = self._last(FactKey.RUNTIME_FILE)
        version = re.search(r"\.so\.([\d.]+)$", runtime_file or "")
        row = self.identity() | {
            "command": shlex.join((self._last(FactKey.COMMAND) or "").split("\0")[:-1]),
            "runtime_file": runtime_file,
            "runtime_version": version[1] if version else None,
            "runtime_api": self._last(FactKey.RUNTIME_API),
            "gpus": len(gpus),
            "gpu_names": ", ".join(dict.fromkeys(gpus.values())) or None,
            "ending": "running" if running else "exited" if exited else "abrupt",
            "exit_status": header["exit_status"] if exited else None,
            "abrupt_cause": abrupt_cause(header["ending"], running),
            "queues": len(self.queues),
            "lost_packets": header["lost_packets"],
            "lost_events": header["lost_events"],
            "loss_errno": header["loss_errno"] or None,
            "blind_spots": self.facts(FactKey.BLIND_SPOT),
            "plugins": self.plugins,
            "plugin_errors": self.facts(FactKey.PLUGIN_ERROR),
            "tool_notes": list(dict.fromkeys(self._facts[FactKey.TOOL_NOTE])),
            "variables": sorted(set(self._facts[FactKey.VARIABLE])),
        }
        if anchor := self._first_anchor:
            started = anchor["boot_ns"]
            row |= {"started": started, "wall_offset": anchor["wall_ns"] - started}
        return row

    def _last(self, key: FactKey) -> str | None:
        return self._facts[key][-1] if self._facts[key] else None

    def _agent_columns(self, handle: int) -> Row:
        agent = self._agents.get(handle)
        if agent is None:
            return {}
        return {"agent": agent.text, "gpu": agent["gpu"] if agent["gpu"] >= 0 else None}
