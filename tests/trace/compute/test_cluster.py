"""A real Dask cluster, with workers in processes of their own, gives what one machine gives."""

import json
import shutil
import socket
import sys
from functools import partial

import pandas as pd
import pytest
from distributed import Client, LocalCluster, get_task_stream
from shmem.pes import random_job
from support.large import STEP, write_job

import rocproxy
from rocproxy import gate
from rocproxy.trace.compute import cluster, workers
from rocproxy.trace.files import listing, store

RANKS = 1024


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    return write_job(folder, ranks=2, parts_each=17, rows=2 * STEP, kernels=3, timing=True)


def test_a_job_of_1024_ranks_has_the_same_summary(client, run_cli, tmp_path):
    path = write_job(tmp_path, ranks=RANKS, parts_each=1, rows=2 * STEP, kernels=3, steps=False)
    here = run_cli("summary", path, "--json", check=True).stdout
    with get_task_stream(client) as stream:
        there = run_cli("summary", path, "--json", "--scheduler", client.scheduler.address)
    assert (there.returncode, there.stderr, there.stdout) == (0, "", here)
    assert len({task["worker"] for task in stream.data}) == 2
    summary = json.loads(here)
    assert summary["complete"]
    assert [row["packets"] for row in summary["ranks"]] == [2 * STEP] * RANKS


def test_times_steps_and_damage_come_out_the_same(client, run_cli, small, tmp_path):
    path, file = shutil.copytree(small, tmp_path / "job"), tmp_path / "app.toml"
    remote = "--scheduler", client.scheduler.address
    gate.update(file, [rocproxy.load(path)], range="step")
    verdict = json.loads(run_cli("check", file, "--trace", path, "--json", *remote).stdout)
    assert (verdict["status"], verdict["occurrences"]) == ("holds", 68)
    store.part_path(path, "packets", 1, 5).write_bytes(b"PAR1")
    here = run_cli("summary", path, "--json", check=True).stdout
    assert run_cli("summary", path, "--json", *remote).stdout == here
    assert [one["cause"] for one in json.loads(here)["problems"]] == [
        "damaged_parts",
        "missing_rows",
    ]


def test_rocshmems_summary_comes_out_the_same(client, run_cli, tmp_path):
    path = random_job(tmp_path / "job", 0, parts_each=10).path
    here = run_cli("shmem", path, "--json", check=True).stdout
    with get_task_stream(client) as stream:
        there = run_cli("shmem", path, "--json", "--scheduler", client.scheduler.address)
    assert (there.returncode, there.stderr, there.stdout) == (0, "", here)
    assert len({task["worker"] for task in stream.data}) == 2
    assert [row["kernel"] for row in json.loads(here)["kernels"]] == [None, "halo"]


def test_to_dask_has_the_rows_that_were_loaded(client, small):
    trace = rocproxy.load(small, ranks=[1], window=(10**6, 5 * 10**6))
    frame = trace.to_dask()
    assert frame.npartitions == 6
    whole = client.compute(frame).result().reset_index(drop=True)
    pd.testing.assert_frame_equal(whole, trace.read("packets", [*whole]))
    sizes = client.compute(frame.groupby("kernel", observed=True)["lds"].count()).result()
    assert sizes.to_dict() == trace.packets["kernel"].value_counts().to_dict()
    assert len(client.compute(trace.to_dask("shmem", ["peer"])).result()) == 0


def test_a_worker_that_cannot_see_the_trace_is_not_taken_for_damage(client, tmp_path):
    part = tmp_path / "unmounted" / "000000-000000.parquet"
    work = partial(listing._survey, "packets", None)
    with pytest.raises(rocproxy.TraceError, match="Every worker needs the trace"):
        list(workers.run(work, [[part]], client.scheduler.address))


def test_a_scheduler_that_is_not_there_is_named(small, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(rocproxy.RocproxyError, match=f"reach a Dask scheduler at {address}"):
            rocproxy.load(small, scheduler=address).count("packets")
    with pytest.raises(rocproxy.RocproxyError, match="address is empty"):
        rocproxy.load(small, scheduler="").count("packets")


def test_without_dask_the_extra_is_named(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "dask.dataframe", None)
    with pytest.raises(rocproxy.RocproxyError, match=r"pip install 'rocproxy\[dask\]'"):
        rocproxy.load(small).to_dask()
