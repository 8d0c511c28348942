"""What loads, stores and atomics do, whatever memory they reach and however they address it."""

import numpy as np
from sim.compute.instructions.values import from_bits, lanewise, ones, random_bits, to_bits, width

# The result is in v0 and up, the data in v4 and up, and the address in v8 and v9.
FRAME = {"waves": 6, "vgprs": 10, "memory": 2048, "lds": 2048}
RESULT, DATA, ADDRESS = 0, 4, 8

# The new value of memory, from its old value and the data.
ATOMICS = {
    "swap": ("u", lambda old, data: data),
    "add": ("u", lambda old, data: old + data),
    "sub": ("u", lambda old, data: old - data),
    "smin": ("i", min),
    "smax": ("i", max),
    "umin": ("u", min),
    "umax": ("u", max),
    "and": ("u", lambda old, data: old & data),
    "or": ("u", lambda old, data: old | data),
    "xor": ("u", lambda old, data: old ^ data),
    "inc": ("u", lambda old, data: 0 if old >= data else old + 1),
    "dec": ("u", lambda old, data: data if old == 0 or old > data else old - 1),
}


def registers(first, size):
    return f"v[{first}:{first + (size - 1) // 4}]"


def offsets(w, size, step=None):
    """Return distinct offsets below 1024. The waves differ in order and in how they are spaced."""
    step = step or (16 if size == 12 else size)
    slots = np.array([w.rng.permutation(1024 // step)[:64] for _ in w.s])
    slots[0] = slots[-2] = np.arange(64)
    slots[1] = np.arange(64)[::-1]
    return slots * step


def _bytes_at(memory, addresses, size):
    waves = np.arange(len(memory))[:, None, None]
    return waves, np.clip(addresses[..., None] + np.arange(size), 0, memory.shape[1] - 1)


def fetch(memory, addresses, size):
    """Return up to eight bytes for each lane, as an unsigned number."""
    return memory[_bytes_at(memory, addresses, size)].copy().view(f"u{size}")[..., 0]


def put(memory, addresses, values, size, lanes):
    data = np.ascontiguousarray(values.astype(f"u{size}"))[..., None].view("u1")
    waves, places = np.broadcast_arrays(*_bytes_at(memory, addresses, size))
    memory[waves[lanes], places[lanes]] = data[lanes]


def expect_load(w, memory, addresses, name, size, is_signed, end=np.inf, to=RESULT):
    """A word at or past `end` reads as zero."""
    for word in range(-(-size // 4)):
        at, part = addresses + 4 * word, min(size, 4)
        values = fetch(memory, at, part) * (at < end)
        values = to_bits(from_bits(values, f"{'i' if is_signed else 'u'}{8 * part}"), "u32")
        if "_d16" in name:  # with SRAM ECC, which an MI200 always has, the other half is cleared
            values = (values & 0xFFFF) << 16 * name.endswith("_hi")
        w.write(to + word, values)


def expect_store(w, memory, addresses, name, size, end=np.inf, source=DATA):
    for word in range(-(-size // 4)):
        at, values = addresses + 4 * word, w.bits(source + word) >> 16 * name.endswith("_hi")
        put(memory, at, values, min(size, 4), w.active & (at < end))


def set_atomic_operands(w, memory, addresses, kind, operands=(DATA,)):
    """Fill memory and the data with finite numbers, which are often equal."""

    def numbers():
        if kind[0] == "f":
            return to_bits(w.rng.normal(size=w.shape), kind)
        return random_bits(w.rng, kind, np.prod(w.shape)).reshape(w.shape)

    old = numbers()
    put(memory, addresses, old, width(kind) // 8, np.ones(w.shape, bool))
    for register in operands:
        w.set_bits(register, np.where(w.rng.random(w.shape) < 0.3, old, numbers()), width(kind))


def expect_atomic(w, memory, addresses, kind, function, operands=(DATA,), to=None, end=np.inf):
    """Lanes that share an address take turns. The old values go to the register `to`."""
    size, inside = width(kind) // 8, addresses < end
    data = [from_bits(w.bits(register, width(kind)), kind) for register in operands]
    returned = fetch(memory, addresses, size) * inside
    turns = np.tril(addresses[:, :, None] == addresses[:, None, :], -1).sum(axis=2)
    for turn in range(turns.max() + 1):
        old = from_bits(fetch(memory, addresses, size), kind)
        new = to_bits(
            lanewise(function, old, *data).astype(object if kind[0] != "f" else float), kind
        )
        put(memory, addresses, new & ones(8 * size), size, w.active & inside & (turns == turn))
    if to is not None:
        w.write(to, returned, f"u{width(kind)}")
