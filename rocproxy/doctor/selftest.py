"""Judges the trials: the survey without the shim, and the scenes with it."""

from collections.abc import Iterator
from typing import Any

from rocproxy.doctor import runtimes
from rocproxy.doctor.diagnosis import Diagnosis, Severity
from rocproxy.doctor.trial import Trial
from rocproxy.trace import Trace

_NOT_OURS = "This happened without the proxy. Fix what else is reported here, then"
_REPORT = (
    "Remove any other tool and try again; on a busy GPU, raise --timeout. If it still fails, "
    "do not trust traces from this machine, and send us this report."
)


def judge_survey(survey: Trial, simulated: bool) -> Iterator[Diagnosis]:
    """Yield which runtime was loaded, and which GPUs work without the proxy."""
    then = "check that this ROCm knows the --sim-arch target" if simulated else "try `rocminfo`"
    fix = f"{_NOT_OURS} {then}."
    if file := survey.last("file"):
        yield Diagnosis("runtime", Severity.OK, runtimes.describe(file))
    elif survey.last("error"):
        fix = "Install ROCm 5.2 or later, or put the folder of a copy in LD_LIBRARY_PATH."
    if survey.failure:
        yield Diagnosis("runtime", Severity.PROBLEM, survey.failure, fix, survey.output)
    if survey.last("gpu_count") == 0:
        yield Diagnosis("gpus", Severity.PROBLEM, "The runtime finds no GPU.", fix, survey.output)
    for gpu in survey.entries("gpu"):
        name = f"GPU {gpu['gpu']}{' (simulated)' if simulated else ''}: {gpu['name']}"
        if "failure" in gpu:
            yield Diagnosis(
                "gpus", Severity.PROBLEM, f"{name}. {gpu['failure']}", fix, survey.output
            )
        else:
            yield Diagnosis("gpus", Severity.OK, name)


def judge_scenes(trial: Trial, gpu: str) -> Iterator[Diagnosis]:
    """Yield each failure on one GPU, and one finding for all the scenes that passed."""
    passed, failures = {}, []
    for scene in trial.entries("scene"):
        if failure := scene.get("failure") or _difference(trial.trace, scene):
            failures.append(f"{gpu}, {scene['scene']}: {failure}")
        else:
            passed[scene["scene"]] = len(scene["sent"])
    if trial.failure:
        failures.append(f"{gpu}: {trial.failure}")
    if trial.trace:
        failures += [f"{gpu}: {problem}" for problem in trial.trace.problems]
    if passed and failures:
        yield Diagnosis("self-test", Severity.NOTE, f"{gpu} passed only: {', '.join(passed)}.")
    elif passed:
        proof = f"{sum(passed.values()):,} packets ran once each and match the trace byte for byte"
        yield Diagnosis("self-test", Severity.OK, f"{gpu}: {proof} ({', '.join(passed)}).")
    for failure in failures[:-1]:
        yield Diagnosis("self-test", Severity.PROBLEM, failure)
    if failures:
        yield Diagnosis("self-test", Severity.PROBLEM, failures[-1], _REPORT, trial.output)


def _difference(trace: Trace | None, scene: dict[str, Any]) -> str | None:
    """Say how the trace departs from what a scene sent, if it does."""
    if trace is None:
        return "The process could not be ended, so its trace was not read."
    queues = trace.queues["queue"][trace.queues["hsa_id"].isin([scene["queue"]])]
    rows = trace.packet_bytes()[trace.packets["queue"].isin(queues).to_numpy()]
    traced = [row.tobytes().hex() for row in rows]
    if len(traced) != len(scene["sent"]):
        return f"The trace has {len(traced)} of the {len(scene['sent'])} packets that were sent."
    for index, (sent, found) in enumerate(zip(scene["sent"], traced, strict=True)):
        if sent != found:
            return f"Packet {index} was sent as {sent}, but traced as {found}."
    return None
