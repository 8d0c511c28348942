"""Makes large traces cheaply: one recorded part, repeated with its numbers and times moved on."""

import struct
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from capture.spools import Recording, dispatch, packets

from rocproxy.trace.compute import arrays
from rocproxy.trace.files import parquet, parts, seal, store
from rocproxy.trace.tables import TABLES

QUEUES = 2
STEP = 100  # packets, of which the last is a barrier
PERIOD = 4000  # ns from one packet to the next, give or take JITTER
JITTER = 1000
_BARRIER = struct.pack("<H6x7Q", 0x1503, 0, 0, 0, 0, 0, 0, 0xC0)
_RISING = {"index", "time", "doorbell", "start", "end", "id", "kernarg", "queue", "depth", "call"}
_STEP_CALLS = STEP + 2
_APIS = ["hipLaunchKernel", "hipStreamSynchronize", "hipMalloc", "hipFree"]


def write_job(
    folder,
    *,
    ranks,
    parts_each,
    rows,
    kernels=60,
    timing=False,
    steps=True,
    numbered_steps=False,
    calls=False,
):
    """Return the folder of a complete trace. `rows`, those of a part, is a multiple of STEP.

    The queues take turns, step by step. With `steps`, each step is a range, named "step" or else
    for its number, with a copy in it. With `calls`, a HIP call sends each packet, and each step
    ends by allocating and freeing.
    """
    seed = _record_seed(folder, rows, kernels, timing)
    path = folder / "job"
    store.create_trace(path, store.Manifest(["app"]))
    parts.write_empty_tables(path, "")
    small = {name: pq.read_table(store.part_path(seed.path, name, 0)) for name in _SMALL}
    file = store.part_path(seed.path, "packets", 0).read_bytes()
    places = pq.read_table(pa.BufferReader(file), columns=["queue", "index"])
    queue, index = (column.to_numpy() for column in places.columns)
    sent = np.bincount(queue)
    order = (index // STEP * QUEUES + queue - 1) * STEP + index % STEP
    random = np.random.default_rng(7)
    for rank in range(ranks):
        launch = replace(seed.launches[0], id=f"{rank:012x}", rank=rank, world_size=ranks)
        store.write_launch(path, launch)
        who = {"process": rank, "pid": 100 + rank, "rank": rank}
        for part in range(parts_each):
            time = (part * rows + order) * PERIOD + random.integers(0, JITTER, rows)
            moved = index + part * sent[queue]
            columns = who | {"queue": queue + store.queue_number(rank, 0), "time": time}
            columns |= {"index": moved, "doorbell": moved}
            if steps:
                names = _names(part * rows // STEP + np.arange(rows // STEP), numbered_steps)
                columns |= {"range": arrays.texts(names, order // STEP)}
            if timing:
                start = time + 5000 + random.integers(0, JITTER, rows)
                columns |= {"start": start, "end": start + random.integers(500, 2500, rows)}
            if calls:
                sent_by = {"call": _call_numbers(part * rows + order), "stream": queue}
                columns |= sent_by | {"api": arrays.texts(_APIS, (order % STEP + 1) // STEP)}
                _write_calls(path, who, part, rows)
            changed = _table("packets", columns, rows)
            _write(path, "packets", rank, part, parquet.with_columns(file, changed, _RISING))
        if steps:
            _write_steps(path, who, parts_each * rows // STEP, numbered_steps)
        _write_small_tables(path, small, who, parts_each, rows, steps, calls)
    return path


_SMALL = ("queues", "kernels", "processes")


def _record_seed(folder, rows, kernels, timing):
    recording = Recording(folder, features={"timing": True} if timing else {})
    process = recording.process()
    for kernel in range(kernels):
        process.kernel(0x1000 + 64 * kernel, f"void layer{kernel}<float, 256>(float*, int)")
    step = [dispatch(0x1000 + 64 * (at % kernels), 0x0B02) for at in range(STEP - 1)]
    random = np.random.default_rng(7)
    for queue in range(QUEUES):
        raw = np.tile(packets(*step, _BARRIER), (len(range(queue, rows // STEP, QUEUES)), 1))
        kernargs = 0x7F00_0000_0000 + 256 * (np.arange(len(raw)) % 4096)
        raw.view(np.uint64)[:, 5] = np.where(raw[:, 0] == 2, kernargs, 0)
        process.queue(queue + 1, size=16384)
        process.submit(raw, queue + 1, depth=random.integers(0, 8, len(raw)))
    process.exit()
    return recording.finish()


def _names(steps, numbered):
    return [f"step {step}" if numbered else "step" for step in steps.tolist()]


def _write_steps(path, who, count, numbered):
    for part, first in enumerate(range(0, count, parts.FULL_PART_ROWS)):
        steps = np.arange(first, min(first + parts.FULL_PART_ROWS, count))
        for name, columns in _beside_packets(steps, _names(steps, numbered)).items():
            table = _table(name, who | columns, len(steps))
            whole = arrays.table_of(TABLES[name].schema, _by_name(table), len(steps))
            _write(path, name, who["process"], part, parquet.encode(whole, _RISING))


def _beside_packets(steps, names):
    start, label = steps * STEP * PERIOD, arrays.texts(names)
    ranges = {"id": steps, "name": label, "path": label, "depth": 0, "tid": 7, "open": False}
    ranges |= {"kind": arrays.texts(["push"] * len(steps))}
    copies = {"index": steps, "time": start, "tid": 7, "bytes": 1 << 20, "range": label}
    copies |= {"source": 0x10000, "destination": 0x20000, "dependencies": 0}
    return {
        "ranges": ranges | {"start": start, "end": start + STEP * PERIOD - 1},
        "copies": copies | {"direction": arrays.texts(["host_to_device"] * len(steps))},
    }


def _call_numbers(packets):
    return packets // STEP * _STEP_CALLS + packets % STEP + 1


def _write_calls(path, who, part, rows):
    count = rows // STEP * _STEP_CALLS
    numbers = part * count + np.arange(count)
    step, place = divmod(numbers, _STEP_CALLS)
    api = np.maximum(place - STEP + 2, 0)
    late = np.maximum(api - 1, 0)  # hipMalloc and hipFree follow the step's last packet
    start = (step * STEP + place - late) * PERIOD + late * JITTER
    columns = {"call": numbers + 1, "tid": 7, "start": start, "end": start + JITTER - 1}
    columns |= {
        "api": arrays.texts(_APIS, api),
        "kind": arrays.texts(["launch", "synchronize", "allocate", "free"], api),
        "stream": arrays.numbers(step % QUEUES + 1, pa.int32(), late == 0),
        "bytes": arrays.numbers(np.full(count, 1 << 20), pa.int64(), late == 1),
        "gpu": arrays.numbers(np.zeros(count), pa.int32(), late == 1),
        "handle": arrays.numbers(np.full(count, 0x20000), pa.uint64(), late > 0),
    }
    columns |= {"blocking": api % 2 == 1, "captured": False, "result": 0}
    table = _by_name(_table("calls", who | columns, count))
    whole = arrays.table_of(TABLES["calls"].schema, table, count)
    _write(path, "calls", who["process"], part, parquet.encode(whole, _RISING))


def _write_small_tables(path, small, who, parts_each, rows, has_steps, has_calls):
    rank, steps = who["rank"], parts_each * rows // STEP * has_steps
    sent = small["queues"]["recorded"].to_numpy() * parts_each
    own = {
        "queues": dict.fromkeys(("reserved", "submitted", "recorded", "consumed"), sent)
        | {"queue": small["queues"]["queue"].to_numpy() + store.queue_number(rank, 0)}
        | {"created": 0},
        "kernels": {},
        "processes": {"packets": parts_each * rows, "ranges": steps, "copies": steps}
        | {"calls": parts_each * rows // STEP * _STEP_CALLS * has_calls}
        | {"launch": arrays.texts([f"{rank:012x}"]), "started": 0},
    }
    for name, table in small.items():
        table = arrays.with_columns(table, _table(name, who | own[name], len(table)))
        parts.write_part(store.part_path(path, name, rank), table)


def _table(name, columns, rows):
    schema = parts.select(name, list(columns))
    return pa.Table.from_arrays(
        [
            values
            if isinstance(values, pa.Array)
            else arrays.numbers(np.broadcast_to(values, rows), field.type)
            for field, values in zip(schema, columns.values(), strict=True)
        ],
        schema=schema,
    )


def _by_name(table):
    return dict(zip(table.column_names, table.columns, strict=True))


def _write(path, table, process, part, file):
    store.part_path(path, table, process, part).write_bytes(seal.sealed(file))
