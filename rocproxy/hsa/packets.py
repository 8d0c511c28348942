"""One function for each kind of AQL packet. Each returns a structure for `Queue.submit`."""

from collections.abc import Sequence
from typing import TypedDict, Unpack

from rocproxy.hsa import abi
from rocproxy.hsa.abi import Condition, HeaderBit, PacketType, Scope, VendorFormat
from rocproxy.hsa.executable import Kernel
from rocproxy.hsa.memory import Buffer
from rocproxy.hsa.resource import HasHandle
from rocproxy.hsa.signals import Signal

Extent = int | Sequence[int]
"""A size in one, two or three dimensions."""

_PM4_WORDS_AFTER_JUMP = 10


class Options(TypedDict, total=False):
    """The keywords that every kind of packet takes."""

    completion: Signal | None
    """Decremented when the packet finishes. Default: none."""
    barrier: bool
    """Whether all earlier packets of the queue must finish first. Default: True."""
    acquire: Scope
    """The fence before the packet. Default: SYSTEM."""
    release: Scope
    """The fence after the packet. Default: SYSTEM."""


def dispatch(
    kernel: Kernel,
    grid: Extent,
    workgroup: Extent,
    *,
    kernarg: Buffer | None = None,
    dynamic_lds: int = 0,
    **options: Unpack[Options],
) -> abi.DispatchPacket:
    """Launch a kernel. `grid` counts work-items, not workgroups."""
    return abi.DispatchPacket(
        **_common(PacketType.KERNEL_DISPATCH, **options),
        **_launch(kernel, workgroup, kernarg, dynamic_lds),
        **_axes("grid_size", grid),
        setup=len(_sizes(grid)),
    )


def extended_dispatch(
    kernel: Kernel,
    clusters: Extent,
    cluster_size: Extent,
    workgroup: Extent,
    *,
    kernarg: Buffer | None = None,
    dynamic_lds: int = 0,
    after: Signal | None = None,
    **options: Unpack[Options],
) -> abi.ExtendedDispatchPacket:
    """Launch `clusters` of `cluster_size` workgroups. Only the newest GPUs take this packet."""
    return abi.ExtendedDispatchPacket(
        **_common(PacketType.VENDOR_SPECIFIC, **options),
        **_launch(kernel, workgroup, kernarg, dynamic_lds),
        **_axes("cluster_count", clusters),
        **_axes("cluster_size", cluster_size),
        format=VendorFormat.EXTENDED_DISPATCH,
        setup=len(_sizes(clusters)),
        dep_signal=_handle(after),
    )


def barrier_and(*signals: Signal, **options: Unpack[Options]) -> abi.BarrierPacket:
    """Hold the queue until each of up to five signals has been zero."""
    return _barrier(PacketType.BARRIER_AND, signals, options)


def barrier_or(*signals: Signal, **options: Unpack[Options]) -> abi.BarrierPacket:
    """Hold the queue until any of up to five signals is zero."""
    return _barrier(PacketType.BARRIER_OR, signals, options)


def barrier_value(
    signal: Signal, condition: Condition, value: int, *, mask: int = -1, **options: Unpack[Options]
) -> abi.BarrierValuePacket:
    """Hold the queue until `signal & mask` meets the condition."""
    return abi.BarrierValuePacket(
        **_common(PacketType.VENDOR_SPECIFIC, **options),
        format=VendorFormat.BARRIER_VALUE,
        signal=signal.handle,
        value=value,
        mask=mask,
        cond=condition,
    )


def agent_dispatch(
    function: int, *arguments: int, return_address: int = 0, **options: Unpack[Options]
) -> abi.AgentDispatchPacket:
    """Call an agent's built-in function with up to four arguments. GPUs have none."""
    return abi.AgentDispatchPacket(
        **_common(PacketType.AGENT_DISPATCH, **options),
        type=function,
        return_address=return_address,
        arg=_at_most(4, "arguments", arguments),
    )


def pm4(jump: Sequence[int], **options: Unpack[Options]) -> abi.Pm4Packet:
    """Run PM4 commands. `jump` is the four words of an INDIRECT_BUFFER command."""
    return abi.Pm4Packet(
        **_common(PacketType.VENDOR_SPECIFIC, **options),
        format=VendorFormat.PM4,
        jump=_at_most(4, "words", jump),
        remaining_words=_PM4_WORDS_AFTER_JUMP,
    )


def _common(
    kind: PacketType,
    *,
    completion: Signal | None = None,
    barrier: bool = True,
    acquire: Scope = Scope.SYSTEM,
    release: Scope = Scope.SYSTEM,
) -> dict[str, int]:
    header = (
        kind
        | bool(barrier) << HeaderBit.BARRIER
        | Scope(acquire) << HeaderBit.SCACQUIRE_FENCE_SCOPE
        | Scope(release) << HeaderBit.SCRELEASE_FENCE_SCOPE
    )
    return {"header": header, "completion_signal": _handle(completion)}


def _launch(
    kernel: Kernel, workgroup: Extent, kernarg: Buffer | None, dynamic_lds: int
) -> dict[str, int]:
    # On a GPU, missing arguments are a memory fault that ends the process.
    if (given := kernarg.size if kernarg else 0) < kernel.kernarg_size:
        raise ValueError(
            f"{kernel.name} takes {kernel.kernarg_size} bytes of arguments, and kernarg has {given}"
        )
    return {
        **_axes("workgroup_size", workgroup),
        "private_segment_size": kernel.scratch,
        "group_segment_size": kernel.lds + dynamic_lds,
        "kernel_object": kernel.handle,
        "kernarg_address": _handle(kernarg),
    }


def _barrier(kind: PacketType, signals: Sequence[Signal], options: Options) -> abi.BarrierPacket:
    handles = _at_most(5, "signals", [signal.handle for signal in signals])
    return abi.BarrierPacket(**_common(kind, **options), dep_signal=handles)


def _sizes(extent: Extent) -> tuple[int, ...]:
    sizes = (extent,) if isinstance(extent, int) else tuple(extent)
    if not 1 <= len(sizes) <= 3 or min(sizes) < 1:
        raise ValueError(f"A size is one to three positive numbers, not {extent}")
    return sizes


def _axes(field: str, extent: Extent) -> dict[str, int]:
    sizes = (*_sizes(extent), 1, 1)
    return {f"{field}_{axis}": size for axis, size in zip("xyz", sizes, strict=False)}


def _at_most(limit: int, what: str, values: Sequence[int]) -> tuple[int, ...]:
    if len(values) > limit:
        raise ValueError(f"The packet holds {limit} {what}, not {len(values)}")
    return tuple(values)


def _handle(resource: HasHandle | None) -> int:
    return 0 if resource is None else resource.handle
