"""The gate's proof: changes that it must fail, changes that it must pass, and runs it cannot judge.

tests/programs/gate_script.hip explains the words of a HIP script. `[` and `]` enclose a step.
"""

import re
from dataclasses import replace
from functools import partial

from .proof import BASELINE_RUNS, Case, Run, hip_program, openmp_program, python_program

CASES = []


def add(status, name, before, after, *says, **options):
    """`before` is one run, which the baseline repeats, or a tuple of the baseline's runs."""
    runs = before if isinstance(before, tuple) else (before,) * BASELINE_RUNS
    CASES.append(Case(name, status, runs, after, says, **options))


fails, passes = partial(add, "changed"), partial(add, "holds")
cannot_judge = partial(add, "cannot_judge")


def steps(step, count=20, between=""):
    """`step` and `between` are words, or functions from the step's number to words."""

    def words(part, number):
        return part(number) if callable(part) else part

    return " ".join(f"[ {words(step, n)} ] {words(between, n)}" for n in range(count))


def hip(step, count=20, *, start="", between="", end="", streams=2):
    return Run(hip_program, f"streams={streams} {start} {steps(step, count, between)} {end}")


def threads(*lines):
    """Each line of steps runs on a thread of its own."""
    return Run(hip_program, "\n&".join(["streams=8", *lines]))


def sometimes(period, rare, usual=""):
    return lambda number: rare if number % period == period - 1 else usual


def once(at, rare, usual):
    return lambda number: rare if number == at else usual


def openmp(script="", *variant):
    return Run(openmp_program, script, variant)


def python(script="", *variant):
    return Run(python_program, script, variant)


def setting(table, line):
    """Return an edit that adds a line to [tolerance] or [ceiling]."""

    def edit(text):
        edited, count = re.subn(rf"(?m)^\[{table}\].*\n", rf"\g<0>{line}\n", text)
        return edited if count else f"{text}\n[{table}]\n{line}\n"

    return edit


def allow_two_probes(text):
    edited, count = re.subn(r'(?m)^("?_Z5probePf"? = )1\b', r"\g<1>[1, 2]", text)
    assert count, f"The baseline has no line for the kernel:\n{text}"
    return edited


def ignore_probes(text):
    return 'ignore = ["kernels.probe"]\n' + re.sub(r"(?m)^ignore = .*\n", "", text)


STREAM_SYNC, DEVICE_SYNC = "hipStreamSynchronize", "hipDeviceSynchronize"
EVENT_SYNC, WAIT, COPY = "hipEventSynchronize", "hipStreamWaitEvent", "hipMemcpy|cop(y|ies)"

# Synchronisation. One of an idle stream sends no packet.
STEP = "produce consume sync"
PLAIN = hip(STEP)
for word, api in [("sync", STREAM_SYNC), ("device_sync", DEVICE_SYNC), ("event_sync", EVENT_SYNC)]:
    fails(f"{word}/between launches", PLAIN, hip(f"produce {word} consume sync"), api)
    fails(f"{word}/when idle", PLAIN, hip(f"{STEP} {word}"), api)
    fails(f"{word}/one step of five", PLAIN, hip(sometimes(5, f"{word} {STEP}", STEP)), api)
fails("sync/of an unused stream", PLAIN, hip(f"on=2 sync on=1 {STEP}"), STREAM_SYNC)
fails("sync/in one step only", PLAIN, hip(once(11, f"{STEP} sync", STEP)), STREAM_SYNC)
fails("sync/in the last step only", PLAIN, hip(once(19, f"{STEP} sync", STEP)), STREAM_SYNC)
fails("sync/in a nested range", PLAIN, hip(f"{STEP} ( sync )"), STREAM_SYNC)
fails("sync/no range", PLAIN, hip(f"{STEP} sync"), STREAM_SYNC, range=None)
fails("sync/between steps", PLAIN, hip(STEP, between="sync"), STREAM_SYNC)
fails("sync/in a shorter run", PLAIN, hip(sometimes(5, f"{STEP} sync", STEP), 5), STREAM_SYNC)
fails("sync/widens to the device", PLAIN, hip("produce consume device_sync"), DEVICE_SYNC)
fails("sync/removed", PLAIN, hip("produce consume"), STREAM_SYNC, "less|fewer")
fails("wait/for a finished event", PLAIN, hip("produce wait=2 consume sync"), WAIT)
fails("wait/one step of five", PLAIN, hip(sometimes(5, f"wait=2 {STEP}", STEP)), WAIT)
HANDOFF = "on=1 produce record on=2 wait=1 consume record on=1 wait=2"
EVENTS = hip(HANDOFF)
fails("wait/repeated", EVENTS, hip(f"{HANDOFF} wait=2"), WAIT)
fails("wait/now on the host", EVENTS, hip(HANDOFF.replace("on=2 wait=1", "event_sync on=2")), WAIT)
MIXED = "on=0 produce on=1 produce consume"
NULL_STREAM = hip(MIXED)
fails("sync/beside the null stream", NULL_STREAM, hip(f"{MIXED} sync"), STREAM_SYNC)
fails("callback/added", PLAIN, hip("produce callback consume sync"), "callback")

# More work in some steps.
WARM_UP = "write=65536*5 repack*5 " + STEP
CACHED = hip(once(0, WARM_UP, STEP))
fails(
    "cache/lost in 7 steps of 10", CACHED, hip(lambda n: WARM_UP if n % 10 < 7 else STEP), "repack"
)
fails("cache/lost once", CACHED, hip(lambda n: WARM_UP if n in (0, 13) else STEP), "repack")
fails("cache/always lost", CACHED, hip(WARM_UP), "repack", "more")
SAVE = f"{STEP} repack download sync"
CHECKPOINTS = hip(sometimes(20, SAVE, STEP), 60)
fails("checkpoint/ten times as often", CHECKPOINTS, hip(sometimes(2, SAVE, STEP), 60), "repack")
fails("checkpoint/four times as often", CHECKPOINTS, hip(sometimes(5, SAVE, STEP), 60), "repack")
fails("checkpoint/as many in fewer steps", CHECKPOINTS, hip(sometimes(2, SAVE, STEP), 6), "repack")
fails("checkpoint/grows", CHECKPOINTS, hip(sometimes(20, f"{SAVE} repack", STEP), 60), "repack")
fails("checkpoint/gone", CHECKPOINTS, hip(STEP, 100), "repack")
LOGGED = hip(STEP, 60, between=sometimes(20, "repack"))
fails("checkpoint/between steps", LOGGED, hip(STEP, 60, between=sometimes(2, "repack")), "repack")
fails("launch/in each step", PLAIN, hip(f"produce {STEP}"), "produce", "more", omits=("less work",))
fails("launch/removed", PLAIN, hip("produce sync"), "consume", "less|fewer", omits=("more work",))
fails("launch/replaced", PLAIN, hip("produce repack sync"), "consume", "repack")
fails("launch/between steps", PLAIN, hip(STEP, between="repack"), "repack", "between")
fails("launch/between some steps", PLAIN, hip(STEP, between=sometimes(5, "produce")), "produce")
LONG_STEP = "produce*350 consume*350 sync"
LONG = hip(LONG_STEP, 6)
fails("long steps/one more launch", LONG, hip(f"consume {LONG_STEP}", 6), "consume")
fails("long steps/one more sync", LONG, hip("produce*350 sync consume*350 sync", 6), STREAM_SYNC)

# Other threads.
HELPED = hip("produce\n& consume\n sync")
fails("helper/launches more", HELPED, hip("produce\n& consume*2\n sync"), "consume")
fails("helper/synchronises", HELPED, hip("produce\n& consume sync\n sync"), STREAM_SYNC)
fails("helper/is new", PLAIN, hip("produce consume\n& on=2 repack\n sync"), "repack")
OWN = [f"on={n} {steps(STEP)}" for n in (1, 2, 3, 4)]
OWN_STREAMS, ONE_STREAM = threads(*OWN), threads(*[steps(STEP)] * 4)
fails(
    "threads/one waits",
    OWN_STREAMS,
    threads(*OWN[:3], f"on=4 {steps(f'{STEP} sync')}"),
    STREAM_SYNC,
)
fails("threads/all wait", ONE_STREAM, threads(*[steps(f"{STEP} sync")] * 4), STREAM_SYNC)
fails(
    "threads/one launches more", ONE_STREAM, threads(*[steps(STEP)] * 3, steps(f"produce {STEP}"))
)

# Copies, fills and allocations.
TRANSFERS = "upload produce sync download sync move=4096 fill=4096 sync"
COPIES = hip(TRANSFERS)
for name, old, new, words in [
    ("upload grows", "upload", "upload=1048576", COPY),
    ("download grows by a tenth", "download", "download=288000", COPY),
    ("move grows", "move=4096", "move=8192", COPY),
    ("fill grows", "fill=4096", "fill=1048576", "hipMemset|fill"),
    ("fill grows a little", "fill=4096", "fill=4160", "hipMemset|fill"),
    ("upload turns round", "upload", "download", "device.to.host"),
    ("move leaves the device", "move=4096", "upload=4096", "host.to.device"),
    ("upload is pageable", "upload", "upload_pageable", "pageable"),
    ("download is pageable", "download", "download_pageable", "pageable"),
    ("upload blocks", "upload", "write=262144", "hipMemcpy"),
    ("upload is split", "upload", "upload=131072*2", COPY),
]:
    fails(f"copy/{name}", COPIES, hip(TRANSFERS.replace(old, new)), words)
GROWN = TRANSFERS.replace("move=4096", "move=65536")
fails("copy/grows in one step of five", COPIES, hip(sometimes(5, GROWN, TRANSFERS)), COPY)
fails("copy/grows, no range", COPIES, hip(GROWN), COPY, range=None)
TRADED = TRANSFERS.replace("move=4096 fill=4096", "move=8000 fill=192")
fails("copy/grows as a fill shrinks", COPIES, hip(TRADED), COPY)
fails("copy/four bytes are read", PLAIN, hip(f"{STEP} read=4"), "hipMemcpy")
fails("copy/between steps", PLAIN, hip(STEP, between="read=4"), "hipMemcpy")
ROWS = Run(hip_program, "streams=0 on=0 " + steps("upload_rows=1042", 3))
fails("copy/rows widen", ROWS, replace(ROWS, script=ROWS.script.replace("1042", "2082")), COPY)
ALIGNED = replace(ROWS, script=ROWS.script.replace("1042", "1040"))
ANY_SIZE = {"edit": setting("tolerance", '"bytes.*" = "5%"')}
fails("copy/rows lose their alignment", ALIGNED, ROWS, "copy engine", **ANY_SIZE)
fails("allocation/kept", PLAIN, hip(f"malloc {STEP}"), "hipMalloc")
fails("allocation/freed", PLAIN, hip(f"{STEP} malloc_free"), "hipMalloc", "hipFree")
fails("allocation/pinned", PLAIN, hip(f"malloc_pinned {STEP}"), "hipHostMalloc")
fails("allocation/between steps", PLAIN, hip(STEP, between="malloc"), "hipMalloc")

# Streams, shapes and names of launches.
fails("stream/a second one", PLAIN, hip("produce on=2 consume on=1 sync"), "consume", "stream")
fails("stream/the null one", PLAIN, hip("produce on=0 consume on=1 sync"), "consume", "stream")
fails("stream/all on the null one", PLAIN, hip(STEP, start="on=0"), "stream")
OVERLAP = hip("on=1 produce consume on=2 repack device_sync")
fails("stream/overlap is lost", OVERLAP, hip("produce consume repack device_sync"), "repack")
fails(
    "stream/changes sides", OVERLAP, hip("on=1 produce on=2 consume repack device_sync"), "consume"
)
WIDE = "produce consume=4096 sync"
fails("grid/grows", PLAIN, hip(WIDE), "consume", "work.items|grid")
fails("grid/grows by one group", PLAIN, hip("produce=5 consume sync"), "produce")
fails("grid/grows in one step of five", PLAIN, hip(sometimes(5, WIDE, STEP)), "consume")
fails("grid/grows, no range", PLAIN, hip(WIDE), "consume", range=None)
fails("grid/grows as another shrinks", PLAIN, hip("produce=1 consume=7 sync"), "consume")
fails("workgroup/of one", PLAIN, hip("produce consume_by=1 sync"), "consume", "workgroup")
fails("workgroup/halves", PLAIN, hip("produce consume_by=32 sync"), "consume", "workgroup")


def batches(sizes, count=20):
    def step(number):
        size = sizes[number % len(sizes)]
        return f"move={size * 1024} produce={size} consume sync"

    return hip(step, count)


RAGGED = batches([8, 64, 20, 33, 12, 50, 41])
UNSTEADY = (batches([10]), batches([30]), batches([20]))
fails("sizes/beyond those of the steps", RAGGED, batches([8, 640, 20]), "produce")
fails("sizes/beyond those of the runs", UNSTEADY, batches([300]), "produce")
WIDER = replace(RAGGED, script=RAGGED.script.replace("consume", "consume=8"))
fails("sizes/of a steady kernel", RAGGED, WIDER, "consume")
GENERATED = "lambda=1 lambda=2 hidden tiled=16 sync"
NAMES = hip(GENERATED)
fails("names/another specialisation", NAMES, hip(GENERATED.replace("=16", "=32")), "<16>", "<32>")
fails("names/another lambda", NAMES, hip(GENERATED.replace("=2", "=1")), "apply")

# Graphs.
CAPTURE = "capture produce consume*3 instantiate"
GRAPHS = hip("replay sync", 16, start=CAPTURE)
UNROLLED = "produce consume*3 sync"
fails("graphs/lost", GRAPHS, hip(UNROLLED, 16), "graph launch")
fails("graphs/lost, no range", GRAPHS, hip(UNROLLED, 16), "graph launches:? 16 -> 0", range=None)
SPORADIC = hip(sometimes(5, UNROLLED, "replay sync"), 16, start=CAPTURE)
fails("graphs/lost in one step of five", GRAPHS, SPORADIC, "graph launch")
fails("graphs/rebuilt in each step", GRAPHS, hip(f"{CAPTURE} replay sync", 16), "graph|capture")
BIGGER = hip("replay sync", 16, start=CAPTURE.replace("*3", "*4"))
fails("graphs/one more node", GRAPHS, BIGGER, "consume")

# Allowances, tolerances and ceilings.
UNORDERED, FENCES = "produce consume_unordered sync", "unordered|barrier bit|fence"
PROBED, PROBING = hip(STEP, start="probe"), hip(f"probe {STEP}")
BY_HAND = {"range": None, "edit": allow_two_probes}
TOLERANT = {"edit": setting("tolerance", '"kernels.probe" = 2')}
CAPPED = {"edit": setting("ceiling", '"kernels.probe" = 4')}
CAPPED_COPIES = {"edit": setting("ceiling", '"copies.device_to_host" = 4')}
LEARNT = tuple(hip(f"probe*{times} {STEP}") for times in (1, 3, 2))
READS = hip("produce download sync")
fails("fences/change", PLAIN, hip(UNORDERED), FENCES)
fails("allowance/fences", PROBED, hip(UNORDERED, start="probe"), FENCES, **BY_HAND)
fails("allowance/fences, in use", PROBED, hip(UNORDERED, start="probe*2"), FENCES, **BY_HAND)
fails("allowance/exceeded", PROBED, hip(STEP, start="probe*3"), "probe", **BY_HAND)
fails("allowance/learnt, fences", LEARNT, hip(f"probe*2 {UNORDERED}"), FENCES)
fails("allowance/learnt, a sync", LEARNT, hip(f"probe*2 {STEP} sync"), STREAM_SYNC)
fails("tolerance/fences", PROBING, hip(f"probe*2 {UNORDERED}"), FENCES, **TOLERANT)
fails("tolerance/another kernel", PROBING, hip(f"produce {STEP}"), "produce", **TOLERANT)
fails("tolerance/exceeded", PROBING, hip(f"probe*4 {STEP}"), "probe", **TOLERANT)
for at in (0, 7, 19):
    OVER = hip(once(at, f"probe*5 {STEP}", f"probe {STEP}"))
    fails(f"ceiling/step {at}", PROBING, OVER, "probe", "ceiling", **CAPPED)
OVER = hip(once(7, "produce download*5 sync", "produce download sync"))
fails("ceiling/copies in one step", READS, OVER, "ceiling", **CAPPED_COPIES)
fails("ignore/a sync", PROBING, hip(f"probe sync {STEP}"), STREAM_SYNC, edit=ignore_probes)
passes("allowance/in use", PROBED, hip(STEP, start="probe*2"), **BY_HAND)
passes("allowance/learnt", LEARNT, hip(f"probe*2 {STEP}"))
passes("tolerance/in use", PROBING, hip(f"probe*3 {STEP}"), **TOLERANT)
passes("ceiling/reached", PROBING, hip(f"probe*4 {STEP}"), **CAPPED)
passes("ceiling/reached by copies", READS, hip("produce download*4 sync"), **CAPPED_COPIES)
passes("ignore/in use", PROBING, hip(f"probe=9*6 {STEP}"), edit=ignore_probes)

# Unchanged HIP programs.
for name, run in {
    "launches": PLAIN,
    "events": EVENTS,
    "null stream": NULL_STREAM,
    "copies": COPIES,
    "graphs": GRAPHS,
    "callbacks": hip("on=1 produce callback record on=2 wait=1 consume"),
    "pageable copies": hip("upload_pageable produce read=4 download_pageable sync malloc_free"),
    "helper thread": HELPED,
    "own streams": OWN_STREAMS,
    "shared stream": ONE_STREAM,
}.items():
    passes(f"same/{name}, slow kernels", run, replace(run, kernel_us=300))
    passes(f"same/{name}, no range", run, run, range=None)
PIPE = "on={0} produce record on={1} wait={0} consume sync"
PIPES = threads(*(steps(PIPE.format(n, n + 1), 50) for n in (1, 3, 5, 7)))
passes("same/two streams a thread", PIPES, PIPES)
passes("same/two streams a thread, no range", PIPES, PIPES, range=None)
passes("same/shared stream", ONE_STREAM, ONE_STREAM)
passes("same/copies alone", ROWS, ROWS)
passes("same/copies alone, no range", ROWS, ROWS, range=None)
passes("same/long steps", LONG, hip(LONG_STEP, 9))
passes("same/slow host", EVENTS, hip(HANDOFF.replace("record", "record sleep=200")))
POLLED = hip("produce record query sync")
passes("same/polled longer", POLLED, hip(lambda n: f"produce record query*{1 + n % 7} sync"))
PAUSED = hip(STEP, 10, start=f"pause {steps(STEP, 3)} resume")
passes("same/paused at first", PAUSED, PAUSED)
passes("steps/two", PLAIN, hip(STEP, 2))
passes("steps/six hundred", PLAIN, hip(STEP, 600))
passes("steps/more, with a warm-up", CACHED, hip(once(0, WARM_UP, STEP), 50))
passes("steps/fewer, with a warm-up", CACHED, hip(once(0, WARM_UP, STEP), 3))
for count in (10, 20, 39, 200):
    passes(f"steps/{count}, with checkpoints", CHECKPOINTS, hip(sometimes(20, SAVE, STEP), count))
    RUN = hip(STEP, count, between=sometimes(20, "repack"))
    passes(f"steps/{count}, with work between", LOGGED, RUN)
passes("steps/uneven among threads", OWN_STREAMS, threads(*OWN[:3], f"on=4 {steps(STEP, 45)}"))
passes("start-up/more work", PLAIN, hip(STEP, start="malloc upload repack*9 fill=64 device_sync"))
passes("start-up/less work", PROBED, PLAIN)
passes("start-up/other streams", PLAIN, hip(STEP, start="on=5", streams=6))
passes("shutdown/more work", PLAIN, hip(STEP, end="repack download sync malloc_free"))
passes("sizes/in another order", RAGGED, batches([41, 12, 64, 8, 33, 50, 20], 31))
passes("sizes/between those of the steps", RAGGED, batches([9, 60, 25, 37]))
passes("sizes/between those of the runs", UNSTEADY, batches([25]))
passes("names/lambdas and lines move", NAMES, replace(NAMES, variant=("-DEDITED",)))

# Runs that prove nothing.
KILLED = replace(hip(STEP, end="stall"), is_killed=True)
cannot_judge("ending/unknown", PLAIN, KILLED)
cannot_judge("ending/unknown, no range", PLAIN, KILLED, range=None)
cannot_judge("ending/failure", PLAIN, hip(STEP, end="exit=1"))
cannot_judge("range/never ran", PLAIN, hip(STEP, 0, start=STEP))

# OpenMP.
SOLVER, CHECKOUT, MOVED = openmp(), ("checkout",), ("edited", 7)
fails("openmp/more teams", SOLVER, openmp("teams=64"), "relax")
fails("openmp/smaller teams", SOLVER, openmp("teams=16 threads=64"), "relax", "workgroup")
fails("openmp/halo grows", SOLVER, openmp("halo=4096"), "host.to.device")
fails("openmp/reads back", SOLVER, openmp("read_back=1"), "device.to.host")
fails("openmp/data region lost", SOLVER, openmp("resident=0"), "host.to.device")
fails("openmp/residual in each step", SOLVER, openmp("residual_every=1"), "residual")
fails("openmp/the other region", SOLVER, openmp("red_twice=1"), "relax")
fails("openmp/the other region, lines move", SOLVER, openmp("red_twice=1", *MOVED), "relax")
RUN = openmp("residual_every=2", *CHECKOUT)
fails("openmp/fresh checkout, more work", SOLVER, RUN, "residual", omits=("relax",))
passes("openmp/more steps", SOLVER, openmp("steps=55"))
passes("openmp/fresh checkout", SOLVER, openmp("", *CHECKOUT))
passes("openmp/fresh checkout, no range", SOLVER, openmp("", *CHECKOUT), range=None)
passes("openmp/lines move", SOLVER, openmp("", *MOVED))

# Python.
TRAINING, FUSED, RECOMPILED = python(), "fused_add_3f9a1c2b7d4e8f60", "fused_add_b81d07e5c6a2493f"
SITE = r"gate_train\.py:\d+ in "
EVALUATES = {"omits": (SITE + "(forward|feed)",)}
for name, period in [("each step", 1), ("one step of five", 5)]:
    RUN = python(f"evaluate_every={period}")
    fails(f"python/sync in {name}", TRAINING, RUN, STREAM_SYNC, SITE + "evaluate", **EVALUATES)
fails("python/sync removed", TRAINING, python("never_waits=1"), STREAM_SYNC, "in optimize")
fails("python/loss is read", TRAINING, python("logs=1"), "hipMemcpyDtoH", SITE + "log_loss")
fails("python/loss is read between steps", TRAINING, python("logs_between=1"), SITE + "log_loss")
fails("python/backward launches more", TRAINING, python("gradients=4"), "gradient")
fails("python/backward waits", TRAINING, python("backward_waits=1"), STREAM_SYNC, SITE + "backward")
fails("python/allocates", TRAINING, python("allocates=1"), "hipMalloc", SITE + "optimize")
fails("python/batch grows", TRAINING, python("batch=1024"), COPY)
fails("python/batch is pageable", TRAINING, python("pageable=1"), "pageable")
fails("python/more work-items", TRAINING, python("items=65536"), "layer")
fails("python/workgroup of one", TRAINING, python("workgroup=1"), "layer", "workgroup")
fails("python/new scratch", TRAINING, python("", FUSED, "-DSPILL"), "layer", "scratch")
fails("python/new scratch, no range", TRAINING, python("", FUSED, "-DSPILL"), "scratch", range=None)
fails("python/another fusion", TRAINING, python("", "fused_div_b81d07e5c6a2493f"), "fused_div")
passes("python/more steps", TRAINING, python("steps=70"))
passes("python/longer warm-up", TRAINING, python("warm_up=9"))
passes("python/no range", TRAINING, TRAINING, range=None)
passes("python/another JIT suffix", TRAINING, python("", RECOMPILED))
