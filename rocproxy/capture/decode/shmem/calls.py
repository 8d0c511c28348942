"""Turns the records of host calls, and of an untapped proxy's MPI calls, into rows of `shmem`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from rocproxy.capture.decode.process import Process
from rocproxy.capture.decode.ranges import RangeDecoder
from rocproxy.capture.decode.shmem.functions import Argument, Function, describe
from rocproxy.capture.spool.layout import FactKey
from rocproxy.capture.spool.shmem import FIRST_SHMEM_FUNCTION, SHMEM_PROXY_BIT, ShmemMpiCall
from rocproxy.trace.compute import arrays
from rocproxy.trace.tables.shmem import SHMEM
from rocproxy.trace.tables.shmem_commands import UNKNOWN, WAITS

_COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le")
_MPI_ARGUMENTS = {
    "src": Argument(0),
    "dst": Argument(1),
    "bytes": Argument(2),
    "count": Argument(3, 4, signed=True),
    "peer": Argument(4, 4, signed=True),
    "root": Argument(4, 4, signed=True),
    "team": Argument(5),
}
_MPI_CALLS = {
    kind.value: Function(command, {name: _MPI_ARGUMENTS[name] for name in columns.split()})
    for kind, command, columns in (
        (ShmemMpiCall.PUT, "put", "src dst bytes peer"),
        (ShmemMpiCall.GET, "get", "src dst bytes peer"),
        (ShmemMpiCall.FETCH_AND_OP, "amo_fop", "dst bytes peer"),
        (ShmemMpiCall.COMPARE_AND_SWAP, "amo_fcas", "dst bytes peer"),
        (ShmemMpiCall.POLL, "test", "dst"),
        (ShmemMpiCall.FLUSH, "quiet", ""),
        (ShmemMpiCall.BARRIER, "barrier", ""),
        (ShmemMpiCall.BROADCAST, "team_broadcast", "bytes root team"),
        (ShmemMpiCall.REDUCE, "team_reduce", "dst bytes count team"),
    )
}


def row_index(records: NDArray[np.void]) -> NDArray[np.int64]:
    """Return the `index` of calls or returns. It counts down from -1, clear of the commands'."""
    return -1 - records["index"].astype(np.int64)


def tables(records: NDArray[np.void], process: Process, ranges: RangeDecoder) -> Iterator[pa.Table]:
    """Yield the rows of each source, by time. The process's clock must cover the records' ticks."""
    records = records[np.argsort(records["ticks"], kind="stable")]
    numbers = records["function"]
    by_proxy = (numbers < FIRST_SHMEM_FUNCTION) & (numbers >= SHMEM_PROXY_BIT)
    for source, chosen in (("host", records[~by_proxy]), ("device", records[by_proxy])):
        if len(chosen):
            columns = _origin(chosen, source, process) | _meaning(chosen, process)
            columns["range"] = ranges.column(chosen["context"])
            yield arrays.table_of(SHMEM, columns, len(chosen))


def _origin(records: NDArray[np.void], source: str, process: Process) -> dict[str, pa.Array]:
    times = arrays.numbers(process.clock.times(records["ticks"]), pa.int64())
    columns = process.identity_columns(len(records)) | {
        "source": arrays.categories(np.zeros(len(records), np.int32), [source]),
        "pe": arrays.numbers(records["pe"], pa.int32(), records["pe"] >= 0),
        "tid": arrays.numbers(records["tid"], pa.int32()),
        "time": times,
        "start": times,
    }
    if source == "host":
        columns["index"] = arrays.numbers(row_index(records), pa.int64())
    return columns


def _meaning(records: NDArray[np.void], process: Process) -> dict[str, pa.Array]:
    picks, numbers = arrays.factorize(records["function"])
    symbols = _symbols(process)
    functions = [_function(number, symbols) for number in numbers.tolist()]
    found = {
        name: _argument(records["arguments"], picks, [one.arguments.get(name) for one in functions])
        for name in {"bytes", "count", "op"}.union(*(one.arguments for one in functions))
    }
    sizes = np.array([_element_bytes(one) for one in functions])[picks]
    (counts, counted), (given, is_given) = found["count"], found["bytes"]
    found["bytes"] = (
        np.where(is_given, given, sizes * np.where(counted, counts, 1)),
        is_given | (sizes > 0),
    )
    comparisons, compares = found.pop("op")
    compares &= (comparisons >= 0) & (comparisons < len(_COMPARISONS))
    ops = np.where(compares, comparisons + len(functions), picks)
    return {
        **{
            name: arrays.numbers(values, SHMEM.field(name).type, valid)
            for name, (values, valid) in found.items()
        },
        "command": arrays.texts([one.command for one in functions], picks),
        "api": arrays.texts([one.name for one in functions], picks),
        "datatype": arrays.texts([one.datatype for one in functions], picks),
        "op": arrays.texts([*(one.op for one in functions), *_COMPARISONS], ops),
    }


def _symbols(process: Process) -> dict[int, str]:
    """Return the patched functions that were called, by their numbers in the records."""
    facts = (text.partition(" ") for text in process.facts(FactKey.SHMEM_FUNCTION))
    return {int(number): symbol for number, _, symbol in facts if number.isdecimal()}


def _function(number: int, symbols: dict[int, str]) -> Function:
    """Return what a record's `function` stands for. A full spool may have lost its symbol."""
    if number < FIRST_SHMEM_FUNCTION:
        return _MPI_CALLS.get(number % SHMEM_PROXY_BIT, Function(UNKNOWN))
    function = describe(symbols.get(number, ""))
    return function if isinstance(function, Function) else Function(UNKNOWN)


def _element_bytes(function: Function) -> int:
    """Return 0 for a function that moves no data."""
    return 0 if function.command in WAITS else function.element_bytes or 0


def _argument(
    words: NDArray[np.uint64], picks: NDArray[Any], places: Sequence[Argument | None]
) -> tuple[NDArray[np.int64], arrays.Mask]:
    """Return one argument of each call, and where there is one, given its place by function."""
    known = [place or Argument(0) for place in places]
    positions = np.array([place.position for place in known])[picks]
    # The bits above a narrow argument are undefined.
    spare = np.array([64 - 8 * place.bytes for place in known], np.uint8)[picks]
    raised = words[np.arange(len(words)), positions] << spare
    signed = np.array([place.signed for place in known])[picks]
    values = np.where(signed, raised.view(np.int64) >> spare, (raised >> spare).view(np.int64))
    return values, np.array([place is not None for place in places])[picks]
