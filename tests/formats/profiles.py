"""Builds files of the shape that PyTorch's profiler writes on ROCm."""

import gzip
import json

import rocproxy

BASE = 1_751_410_836_000_000_000
T0 = 2_204_338_329_000  # microseconds
ADD = "void at::native::add<float>(float*)"


def span(category, name, start, length, tid=70, pid=70, **args):
    times = {"ts": T0 + start, "dur": length}
    return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, **times, "args": args}


def call(name, start, correlation, **more):
    return span("cuda_runtime", name, start, 2, correlation=correlation, **more)


def on_gpu(name, start, correlation, category="kernel", stream=0, device=2, length=1.501, **more):
    where = {"device": device, "stream": stream, "correlation": correlation}
    return span(category, name, start, length, stream, device, **where, **more)


def launch(start, correlation, api="hipLaunchKernel", tid=70, **where):
    sizes = {"grid": [512, 2, 1], "block": [256, 1, 1]}
    sent = call(api, start, correlation, tid=tid, **sizes)
    return [sent, on_gpu(ADD, start + 20.007, correlation, **sizes, **where)]


def write(path, events, **facts):
    devices = [{"id": 0, "name": "AMD Instinct MI300X"}]
    content = {"schemaVersion": 1, "deviceProperties": devices, "traceEvents": events}
    data = json.dumps(content | {"baseTimeNanoseconds": BASE} | facts).encode()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def imported(folder, events, **facts):
    return rocproxy.import_trace(write(folder / "p.json", events, **facts), folder / "t")
