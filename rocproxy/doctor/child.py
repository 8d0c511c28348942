"""The only part of the doctor that loads the runtime: child.py JOURNAL PATIENCE [GPU].

With a GPU's number it plays the scenes there, and without one it surveys all GPUs. It may hang or
crash at any step, so it writes each step and each result to the journal at once.
"""

import json
import resource
import sys
from collections.abc import Callable
from pathlib import Path

from rocproxy import hsa
from rocproxy.doctor.scenes import SCENES, SceneError, Stage
from rocproxy.hsa.library import Library


def _note(**entry: object) -> None:
    with Path(sys.argv[1]).open("a") as journal:
        journal.write(json.dumps(entry) + "\n")


def _play(
    scene: Callable[[Stage], object], runtime: hsa.Runtime, gpu: hsa.Agent, patience: float
) -> dict[str, object]:
    try:
        stage = Stage(runtime, gpu, patience)
        with stage.queue:
            try:
                scene(stage)
                stage.expect_each_once()
            finally:
                stage.gate.value = 0
    except (hsa.HsaError, SceneError) as error:
        return {"failure": str(error)}
    return {"queue": stage.queue.id, "sent": [raw.hex() for _, raw in sorted(stage.sent.items())]}


def _survey(runtime: hsa.Runtime, patience: float) -> None:
    _note(gpu_count=len(runtime.gpus))
    for number, gpu in enumerate(runtime.gpus):
        _note(step=f"sending one packet to GPU {number}")
        parts = (gpu.name, gpu.product.strip(), f"{gpu.compute_units} compute units")
        name = ", ".join(filter(None, parts))
        _note(gpu=number, name=name, **_play(Stage.send, runtime, gpu, patience))


def _main() -> None:
    # A crash must leave no core file behind.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    patience = float(sys.argv[2])
    _note(step="loading the runtime")
    library = Library(None)
    _note(file=library.file, step="starting the runtime")
    with hsa.Runtime(library.file) as runtime:
        if len(sys.argv) == 3:
            _survey(runtime, patience)
        else:
            for name, scene in SCENES.items():
                _note(step=f"testing {name}")
                _note(scene=name, **_play(scene, runtime, runtime.gpus[int(sys.argv[3])], patience))
        _note(step="shutting the runtime down")
    _note(step="exiting", finished=True)


if __name__ == "__main__":
    try:
        _main()
    except Exception as failure:
        _note(error=str(failure) if isinstance(failure, hsa.HsaError) else repr(failure))
