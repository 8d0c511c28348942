"""Runs a few instructions on waves whose whole state is given, and compares the state afterwards.

A test takes `Waves` from `Cases.new`, sets their inputs, names the code with `run`, and then
changes them to what AMD's manual says that the code leaves. Everything else must stay as it was.

The code may use s20 to s35 and v80 to v99 freely. It finds the address of its wave's `memory` in
s[42:43], and the descriptor of its scratch memory in s[36:39].
"""

import json
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sim.compute.assembler import code_object, kernel
from sim.compute.instructions.values import from_bits, is_float, ones, to_bits, width
from support.scenario import run_scenario

from rocproxy import hsa

LANES = np.arange(64)
ALL_LANES = ones(64)
CODE_BYTES = 512  # the room for each case's code
SCRATCH_BYTES = 256
SAVED_SGPRS = (*range(16), *range(48, 54))  # the last six hold EXEC, VCC, SCC and M0


@dataclass(frozen=True)
class Frame:
    """The kernel around a case, which loads and stores this much state for each wave."""

    waves: int = 12
    vgprs: int = 8
    agprs: int = 0
    memory: int = 0
    lds: int = 0
    ieee: bool = True
    keeps_f32_denormals: bool = True

    @property
    def record(self):
        scalars = [("s", "u4", 16), ("exec", "u8"), ("vcc", "u8"), ("scc", "u4"), ("m0", "u4")]
        vectors = [("v", "u4", (self.vgprs, 64)), ("a", "u4", (self.agprs, 64))]
        memories = [("lds", "u1", (self.lds,)), ("memory", "u1", (self.memory,))]
        return np.dtype([*scalars, ("padding", "u4", 42), *vectors, *memories])

    def source(self, name):
        registers = [f"v{n}" for n in range(self.vgprs)] + [f"a{n}" for n in range(self.agprs)]
        loads, stores = [], []
        for row in range(len(registers) + self.lds // 256):
            address = f"v_add_u32 v101, {256 * (row + 1)}, v100"
            register = registers[row] if row < len(registers) else "v103"
            loads += [address, f"global_load_dword {register}, v101, s[40:41]", "s_waitcnt 0"]
            if (offset := 256 * (row - len(registers))) >= 0:
                loads.append(f"ds_write_b32 v100, v103 offset:{offset}")
                stores += [f"ds_read_b32 v103, v100 offset:{offset}", "s_waitcnt 0"]
            stores += [address, f"global_store_dword v101, {register}, s[40:41]"]
        stores += [f"v_writelane_b32 v102, s{n}, {lane}" for lane, n in enumerate(SAVED_SGPRS)]
        loads, stores = "\n".join(loads), "\n".join(stores)
        code = f"""
            s_add_u32 flat_scratch_lo, s6, s9
            s_addc_u32 flat_scratch_hi, s7, 0
            s_add_u32 s36, s0, s9
            s_addc_u32 s37, s1, 0
            s_mov_b64 s[38:39], s[2:3]
            s_load_dwordx2 s[40:41], s[4:5], 0
            s_load_dword s46, s[4:5], 8
            s_waitcnt 0
            s_mul_i32 s8, s8, {self.record.itemsize}
            s_add_u32 s40, s40, s8
            s_addc_u32 s41, s41, 0
            s_add_u32 s42, s40, {self.record.fields["memory"][1]}
            s_addc_u32 s43, s41, 0
            s_getpc_b64 s[44:45]
            {name}_here:
            s_add_u32 s46, s46, cases - {name}_here
            s_add_u32 s44, s44, s46
            s_addc_u32 s45, s45, 0
            v_lshlrev_b32 v100, 2, v0
            v_mov_b32 v102, 0
            {loads}
            s_load_dwordx16 s[0:15], s[40:41], 0
            s_load_dwordx8 s[48:55], s[40:41], 64
            s_waitcnt 0
            s_mov_b64 exec, s[48:49]
            s_mov_b64 vcc, s[50:51]
            s_mov_b32 m0, s53
            s_cmp_lg_u32 s52, 0
            s_swappc_b64 s[46:47], s[44:45]
            s_waitcnt 0
            s_mov_b64 s[48:49], exec
            s_mov_b64 s[50:51], vcc
            s_cselect_b32 s52, 1, 0
            s_mov_b32 s53, m0
            s_mov_b64 exec, -1
            {stores}
            global_store_dword v100, v102, s[40:41]
            s_endpgm
        """
        return kernel(
            name,
            code,
            user_sgpr_private_segment_buffer=True,
            user_sgpr_kernarg_segment_ptr=True,
            user_sgpr_flat_scratch_init=True,
            system_sgpr_private_segment_wavefront_offset=True,
            private_segment_fixed_size=SCRATCH_BYTES if self.memory else 0,
            group_segment_fixed_size=self.lds,
            ieee_mode=self.ieee,
            float_denorm_mode_32=3 * self.keeps_f32_denormals,
        )


def lanes_of(masks):
    """Turn a 64-bit mask for each wave into a truth value for each lane."""
    return (masks[:, None] >> LANES.astype(np.uint64) & 1).astype(bool)


def mask_of(lanes):
    return np.packbits(lanes, axis=1, bitorder="little").copy().view(np.uint64)[:, 0]


class Waves:
    """The state of one case's waves. It starts random, and the last third have lanes turned off."""

    def __init__(self, frame, rng, cases):
        self.frame, self.rng, self._cases = frame, rng, cases
        words = rng.integers(0, 2**64, frame.waves * frame.record.itemsize // 8, np.uint64)
        self.state = words.view(frame.record)
        for field in frame.record.names:
            setattr(self, field, self.state[field])
        self.shape = frame.waves, 64
        self.padding[:] = 0
        self.scc &= 1
        self.exec[: frame.waves * 2 // 3] = ALL_LANES
        self.exec[-2:] = ones(41) - 1, rng.choice(np.array([0, 1 << 63, 1 << 32], np.uint64))
        self._tolerances = []

    def run(self, code):
        """Take the present state as the input of `code`, whose lines may be split by " | "."""
        self.code, self.before = code, self.state.tobytes()
        self._cases.append(self)

    @property
    def active(self):
        return lanes_of(self.exec)

    def scalar(self, register, bits=32):
        words = self.s.astype(np.uint64)
        return words[:, register] | (words[:, register + 1] << 32 if bits == 64 else 0)

    def set_scalar(self, register, values, bits=32):
        values = np.asarray(values, np.uint64)
        for word in range(bits // 32):
            self.s[:, register + word] = values >> 32 * word & ones(32)

    def bits(self, register, bits=32):
        return _vector_bits(self.v, register, bits)

    def set_bits(self, register, values, bits=32, shift=0, lanes=True):
        """Replace a field of a vector register or, with 64 bits, a pair of them."""
        _set_vector_bits(self.v, register, values, bits, shift, lanes)

    def write(self, register, values, kind="u32", shift=0, lanes=True, **tolerance):
        """Expect a result in the active lanes. Any NaN stands for any other.

        The keywords `ulps` and `error` allow a relative and an absolute error, and `unspecified`
        marks the lanes for which the manual promises nothing.
        """
        lanes = self.active & lanes
        self.set_bits(register, to_bits(values, kind), width(kind), shift, lanes)
        if is_float(kind) or tolerance:
            self._tolerances.append((register, kind, shift, lanes, tolerance))

    def difference(self, found):
        """Describe the first way in which `found` is not the expected state, if there is one."""
        for register, kind, shift, lanes, tolerance in self._tolerances:
            wanted, got = (
                _vector_bits(v, register, width(kind)) >> shift for v in (self.v, found["v"])
            )
            close = _is_close(from_bits(wanted, kind), from_bits(got, kind), **tolerance)
            self.set_bits(register, got, width(kind), shift, lanes & close)
        if self.state.tobytes() == found.tobytes():
            return None
        field = next(f for f in found.dtype.names if (self.state[f] != found[f]).any())
        places = np.argwhere(self.state[field] != found[field])
        place = tuple(places[0].tolist())
        before = np.frombuffer(self.before, self.frame.record)[place[0]]
        inputs = before["v"][:8, place[-1]] if field == "v" else before["s"][:8]
        return (
            f"{self.code}: {field}{list(place)} is {found[field][place]:#x}, not "
            f"{self.state[field][place]:#x}, and {len(places) - 1} more differ. "
            f"The registers were {' '.join(f'{word:x}' for word in inputs)}"
        )


def _vector_bits(registers, register, bits):
    low = registers[:, register].astype(np.uint64)
    return low | registers[:, register + 1].astype(np.uint64) << 32 if bits == 64 else low


def _set_vector_bits(registers, register, values, bits, shift, lanes):
    old, field = _vector_bits(registers, register, bits), np.uint64(ones(bits) << shift)
    new = np.where(lanes, old & ~field | np.asarray(values).astype(np.uint64) << shift & field, old)
    for word in range(2 if bits == 64 else 1):
        registers[:, register + word] = new >> 32 * word


def _is_close(wanted, got, ulps=0, error=0, unspecified=False):
    close = np.zeros(wanted.shape, bool) | unspecified
    if wanted.dtype.kind == "f":
        close |= np.isnan(wanted) & np.isnan(got)
        allowed = ulps * np.spacing(abs(wanted)).astype(float) * (wanted != 0) + error
        close |= (allowed > 0) & (abs(wanted.astype(float) - got) <= allowed)
    return close


class Cases(list):
    """All cases of one test, which share a code object and a process."""

    def __init__(self, run_computing, folder):
        self._run, self._folder = run_computing, folder
        self.rng = np.random.default_rng(90)

    def new(self, **frame):
        return Waves(Frame(**frame), self.rng, self)

    def check(self):
        """Run every case with both builds of the emulator, which must agree to the bit."""
        assert self, "there is no case"
        self._prepare()
        best, plain = self._results(plain=""), self._results(plain="1")
        failures = []
        for case, found, found_plain in zip(self, best, plain, strict=True):
            if isinstance(found, str):
                failures.append(f"{case.code}: {found}")
            elif difference := case.difference(found):
                failures.append(difference)
            elif found.tobytes() != found_plain.tobytes():
                failures.append(f"{case.code}: the plain build gives other bits")
        if failures:
            raise AssertionError(f"{len(failures)} of {len(self)} cases:\n" + "\n".join(failures))
        for name in ("before", "after"):
            (self._folder / name).unlink()

    def _prepare(self):
        frames = dict.fromkeys(case.frame for case in self)
        names = {frame: f"frame{number}" for number, frame in enumerate(frames)}
        lines = [*(frame.source(name) for frame, name in names.items()), ".text", "cases:"]
        for number, case in enumerate(self):
            lines += [f".org cases + {number * CODE_BYTES}", *case.code.split(" | ")]
            lines.append("s_setpc_b64 s[46:47]")
        code_object("\n".join(lines) + "\n", self._folder)
        launches = [(names[case.frame], case.frame.waves, len(case.before)) for case in self]
        (self._folder / "launches.json").write_text(json.dumps(launches))
        (self._folder / "before").write_bytes(b"".join(case.before for case in self))

    def _results(self, plain):
        def launch(*command, env):
            return self._run(*command, env=env | {"ROCPROXY_SIM_PLAIN_CPU": plain}, eager=True)

        errors, _ = run_scenario(launch, launch_cases, self._folder)
        after, offset, results = (self._folder / "after").read_bytes(), 0, []
        for case, error in zip(self, errors, strict=True):
            results.append(error or np.frombuffer(after, case.frame.record, case.shape[0], offset))
            offset += len(case.before)
        return results


def launch_cases(runtime, folder):
    """Turn the file `before` into the file `after`. Return each case's queue error, or None."""
    folder, gpu = Path(folder), runtime.gpus[0]
    kernels = gpu.load(folder / "kernels.hsaco").kernels
    launches, before = json.loads((folder / "launches.json").read_text()), folder / "before"
    states = gpu.pool().allocate(before.stat().st_size)
    states.write(before.read_bytes())
    arguments, queue = runtime.create_kernarg(bytes(16)), gpu.create_queue()
    address, errors = states.address, []
    for number, (name, waves, size) in enumerate(launches):
        arguments.write(struct.pack("QQ", address, number * CODE_BYTES))
        address += size
        try:
            queue.submit(hsa.dispatch(kernels[name], 64 * waves, 64, kernarg=arguments))
            queue.finish(timeout=60)
            errors.append(None)
        except hsa.HsaError as error:
            errors.append(str(error))
            queue.close()
            queue = gpu.create_queue()
    (folder / "after").write_bytes(states.read())
    return errors
