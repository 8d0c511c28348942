"""Turns the emulator's lines on running and faulted dispatches into a snapshot's KernelStates."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rocproxy.capture.decode.emulator.indices import Injections
from rocproxy.capture.decode.emulator.source_lines import locate
from rocproxy.capture.decode.process import Process
from rocproxy.capture.spool.layout import FactKey
from rocproxy.trace.files.kernel_states import KernelState
from rocproxy.trace.files.store import queue_number
from rocproxy.trace.records import from_json


def kernel_states(
    lines: Sequence[dict[str, Any]],
    process: Process,
    injections: Mapping[int, Injections],
    folder: Path,
) -> Iterator[KernelState]:
    """Yield those of the lines that are about a recorded queue. `folder` has the spools."""
    queues = {
        (queue.created["ring"], queue.created["hsa_id"]): number
        for number, queue in process.queues.items()
        if queue.created
    }
    copies = process.facts(FactKey.CODE_COPY)
    for line in lines:
        if (queue := queues.get((line["ring"], line["queue_id"]))) is None:
            continue
        for one in [line["fault"]] if "fault" in line else line["polls"]:
            place = one["place"]
            # A return address lies after its call, and may belong to the next line.
            stack = [place["pc"], *(address - 1 for address in place["callers"])]
            source, place["api"] = locate(folder, copies, stack)
            place["source"] = source and vars(source)
        kernel = process.kernels.find(line["kernel_object"], sys.maxsize)
        joined = {
            "queue": queue_number(process.number, queue),
            "index": injections.get(queue, Injections()).of_program(line["index"]),
            "kernel": kernel.name if kernel else None,
        }
        yield from_json(KernelState, line | joined)
