"""Who may record into a folder. No program runs, so that every order of events is cheap."""

import json
import multiprocessing
import os
import time
from pathlib import Path

import pytest
from ranks.jobs import pmi, srun, torchrun

from rocproxy.errors import TraceError
from rocproxy.runner.output import Closing, OutputFolder
from rocproxy.trace.files import store
from rocproxy.trace.ranks import find_job

RUN = Path("run")


pytestmark = pytest.mark.usefixtures("in_empty_folder")


def begin(variables, label="", path=RUN, force=False):
    job = find_job(variables)
    output = OutputFolder(path, ["app"], force, job)
    output.commit(store.Launch(command=[label], spool="", rank=job and job.rank))
    return output


def record(*arguments, **options):
    return begin(*arguments, **options).close()


def parts(path=RUN):
    return [(launch.command[0], launch.rank) for launch in store.read_launches(path)]


def race(count, launcher):
    """Call launcher(n) in `count` processes at once, and return the results."""
    context = multiprocessing.get_context("fork")
    barrier, results = context.Barrier(count), context.Queue()

    def run(number):
        barrier.wait(60)
        try:
            results.put(launcher(number))
        except Exception as error:
            results.put(error)

    processes = [context.Process(target=run, args=[number]) for number in range(count)]
    for process in processes:
        process.start()
    found = [results.get(timeout=120) for _ in processes]
    for process in processes:
        process.join()
    assert [one for one in found if isinstance(one, Exception)] == []
    return found


def age(run_folder, seconds):
    for path in (run_folder / store.RANK_CLAIMS).rglob("*"):
        os.utime(path, (time.time() - seconds,) * 2)


def test_32_racing_ranks_make_one_trace_and_replace_it_once():
    for label in ("first", "second"):
        closings = race(32, lambda rank, label=label: record(pmi(rank, 32), label, force=True))
        assert parts() == [(label, rank) for rank in range(32)]
        assert sum(closing.summary for closing in closings) == 1


def test_32_racing_ranks_agree_on_a_new_default_name_for_each_run():
    for label in ("first", "second"):
        race(32, lambda rank, label=label: record(pmi(rank, 32), label, path=None))
    assert [parts(path) for path in sorted(Path("traces").iterdir())] == [
        [(label, rank) for rank in range(32)] for label in ("first", "second")
    ]


def test_of_32_unrelated_runs_one_gets_the_folder():
    def attempt(number):
        try:
            record({}, str(number))
        except TraceError:
            return None
        return str(number)

    assert [(label, None) for label in race(32, attempt) if label] == parts()
    assert len(parts()) == 1


def test_ranks_that_cannot_start_harm_no_racing_sibling():
    def launcher(rank):
        if rank % 8 == 7:
            return record(srun(rank, 32), path=Path("deep/run"))
        return OutputFolder(Path("deep/run"), ["app"], False, find_job(srun(rank, 32))).abandon()

    race(32, launcher)
    assert parts(Path("deep/run")) == [("", rank) for rank in (7, 15, 23, 31)]


def test_a_job_that_cannot_start_leaves_no_trace_and_replaces_nothing():
    def fail():
        for output in [OutputFolder(RUN, ["app"], True, find_job(srun(rank))) for rank in range(4)]:
            output.abandon()

    fail()
    assert list(RUN.iterdir()) == []
    record({}, "old")
    before = sorted(RUN.rglob("*"))
    fail()
    assert (sorted(RUN.rglob("*")), parts()) == (before, [("old", None)])


@pytest.mark.parametrize("other", [{}, srun(1, step=1), srun(0), pmi(1)])
def test_another_run_needs_force_and_even_then_spares_a_live_trace(other):
    live = begin(srun(0), "old")
    with pytest.raises(TraceError, match="still recording"):
        record(other, force=True)
    live.close()
    with pytest.raises(TraceError, match="Pass --force"):
        record(other)
    assert parts() == [("old", 0)]
    record(other, "new", force=True)
    assert [label for label, _ in parts()] == ["new"]


def test_force_spares_a_sibling_that_has_already_ended():
    record({}, "old")
    for rank in range(4):
        record(srun(rank), "new", force=True)
        age(RUN, 3600)
    assert parts() == [("new", rank) for rank in range(4)]


def test_a_killed_launchers_trace_can_be_replaced_at_once():
    race(1, lambda _: begin({}, "killed").path)
    record({}, "new", force=True)
    assert parts() == [("new", None)]


def test_a_launcher_on_another_host_is_alive_until_it_falls_silent(monkeypatch):
    remote = begin({})
    [claim] = RUN.glob(f"{store.RANK_CLAIMS}/*/*/0")
    claim.write_text(json.dumps({**json.loads(claim.read_text()), "host": "far", "pids": "others"}))
    age(RUN, 61)
    later = time.monotonic() + 61
    monkeypatch.setattr(time, "monotonic", lambda: later)
    remote.claim.beat()
    with pytest.raises(TraceError, match=r"still recording .* on far"):
        record({}, force=True)
    age(RUN, 61)
    record({}, "new", force=True)
    assert parts() == [("new", None)]


def test_a_second_torchrun_does_not_fill_the_gaps_of_the_first():
    for rank in (0, 2):
        record(torchrun(rank, local=2), "first", path=None)
    for rank in (3, 1, 0, 2):
        record(torchrun(rank, local=2, agent="b"), "second", path=None)
    assert [parts(path) for path in sorted(Path("traces").iterdir())] == [
        [("first", 0), ("first", 2)],
        [("second", rank) for rank in range(4)],
    ]


def test_a_job_without_an_identity_does_not_join_a_run_that_ended_long_ago():
    record(pmi(0))
    age(RUN, 61)
    with pytest.raises(TraceError, match="Pass --force"):
        record(pmi(1))


def test_only_the_last_rank_to_end_speaks():
    outputs = [begin(srun(rank, 3)) for rank in range(3)]
    assert [output.close() for output in outputs] == [Closing(), Closing(), Closing(summary=True)]


def test_ranks_that_stay_away_from_a_long_run_do_not_hold_up_its_summary(monkeypatch):
    output, later = begin(srun(0)), time.monotonic() + 31
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert output.close() == Closing(summary=True)


@pytest.mark.parametrize(
    "variables", [{}, {"RANK": "3"}, {"SLURM_JOB_ID": "1", "SLURM_PROCID": "0"}, srun(0, size=1)]
)
def test_a_batch_script_or_a_single_task_is_no_job(variables):
    assert find_job(variables) is None


def test_a_rank_copied_from_slurm_keeps_the_steps_identity():
    jobs = [find_job(srun(1, step=step) | {"RANK": "1", "WORLD_SIZE": "4"}) for step in (0, 0, 1)]
    assert jobs[0].name == jobs[1].name != jobs[2].name


def test_bare_ranks_are_one_job_only_if_they_run_the_same_command():
    commands = {
        "a.py": [(0, ["python", "a.py", "--rank=0"]), (11, ["/bin/python", "a.py", "--rank=11"])],
        "a2.py": [(1, ["python", "a2.py", "--rank=1"])],
        "a3.py": [(2, ["python", "a3.py", "--rank=2"])],
    }
    for label, ranks in commands.items():
        for rank, command in ranks:
            job = find_job({"RANK": str(rank), "WORLD_SIZE": "12"})
            output = OutputFolder(None, command, False, job)
            output.commit(store.Launch(command=[label], spool="", rank=rank))
            output.close()
    assert sorted(parts(path) for path in Path("traces").iterdir()) == [
        [("a.py", 0), ("a.py", 11)],
        [("a2.py", 1)],
        [("a3.py", 2)],
    ]


@pytest.mark.parametrize("bond", [{"TORCHELASTIC_RUN_ID": "x"}, {"MASTER_PORT": "29500"}])
def test_different_commands_share_a_folder_only_if_something_besides_rank_joins_them(bond):
    def run(rank, program, variables, path):
        job = find_job({"RANK": str(rank), "WORLD_SIZE": "2"} | variables)
        output = OutputFolder(Path(path), [program], False, job)
        output.commit(store.Launch(command=[program], spool="", rank=rank))
        output.close()

    run(0, "server", {}, "bare")
    with pytest.raises(TraceError, match="already holds a trace"):
        run(1, "worker", {}, "bare")
    run(0, "server", bond, RUN)
    run(1, "worker", bond, RUN)
    assert parts() == [("server", 0), ("worker", 1)]


def test_files_that_macos_adds_neither_occupy_a_folder_nor_hide_its_run():
    RUN.mkdir()
    (RUN / ".DS_Store").touch()
    record(srun(0))
    for path in list((RUN / store.RANK_CLAIMS).rglob("*")):
        path.with_name(f"._{path.name}").touch()
    record(srun(1))
    assert parts() == [("", 0), ("", 1)]
