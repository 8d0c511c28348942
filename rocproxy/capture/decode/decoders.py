"""The list of decoders."""

from rocproxy.capture.decode import (
    calls,
    changes,
    copies,
    event_tables,
    packets,
    ranges,
    snapshots,
    times,
)
from rocproxy.capture.decode.base import Decoder
from rocproxy.capture.decode.emulator.counters import CounterDecoder
from rocproxy.capture.decode.emulator.peers import PeerDecoder
from rocproxy.capture.decode.shmem.table import ShmemDecoder

DECODERS: tuple[type[Decoder], ...] = (
    ranges.RangeDecoder,
    calls.CallDecoder,
    packets.PacketDecoder,
    copies.CopyDecoder,
    times.TimeDecoder,
    changes.ChangeDecoder,
    CounterDecoder,
    PeerDecoder,
    ShmemDecoder,
    event_tables.KernelDecoder,
    event_tables.StackDecoder,
)
"""Every decoder. A record may rely on events, and on the records of the decoders above its own.

For example, a packet names its range, and a GPU time names its packet. The order matters twice:

- Batches are decoded from the top down, so a decoder finds the rows that its records refer to.
- The spool's chunks are listed from the bottom up, while the program goes on writing. The shim
  commits a record before any that relies on it, so all that a listed record needs is listed too.
"""

CHUNK_KINDS = (*(kind for one in DECODERS for kind in one.chunk_kinds), snapshots.SNAPSHOTS)
"""Every kind of chunk besides the events, in that order."""
