import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rocproxy.errors import TraceError
from rocproxy.trace import load
from rocproxy.trace.files import store
from rocproxy.trace.ranks import rank_and_size

MANIFEST = store.Manifest(["app"])


def test_force_replaces_a_trace_and_keeps_the_users_files(tmp_path):
    store.create_trace(tmp_path, MANIFEST)
    store.write_launch(tmp_path, store.Launch(command=["app"], spool=""))
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(TraceError, match=r"already holds a trace.*--force"):
        store.create_trace(tmp_path, MANIFEST)
    store.create_trace(tmp_path, store.Manifest(["other"]), force=True)
    assert (load(tmp_path).command, load(tmp_path).launches) == (["other"], [])
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("target", [".", "manifest.json"])
def test_force_leaves_anything_else_alone(tmp_path, target):
    (tmp_path / "manifest.json").write_text('{"name": "a web app"}')
    with pytest.raises(TraceError, match="is not a trace"):
        store.create_trace(tmp_path / target, MANIFEST, force=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"name": "a web app"}']


def test_an_output_that_cannot_be_made_says_why(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(TraceError, match=r"Not a directory.*-o"):
        store.create_trace(tmp_path / "file" / "trace", MANIFEST)


def test_the_newest_trace_is_the_last_created(tmp_path):
    with pytest.raises(TraceError, match="no trace in"):
        store.newest_trace(tmp_path)
    for name, created in (("a", 2), ("b", 3), ("c", 1)):
        store.create_trace(tmp_path / name, store.Manifest(["app"], created))
    (tmp_path / "d").mkdir()
    assert store.newest_trace(tmp_path) == tmp_path / "b"


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("{", "is not a trace, or is damaged"),
        ("[1]", "is not a trace, or is damaged"),
        ("{}", "is not a trace"),
        (json.dumps({"format": store.FORMAT_NAME, "version": 99}), "format 99.*newer rocproxy"),
    ],
)
def test_what_cannot_be_loaded_says_why(tmp_path, manifest, message):
    with pytest.raises(TraceError, match="does not exist"):
        load(tmp_path / "nothing")
    (tmp_path / "manifest.json").write_text(manifest)
    with pytest.raises(TraceError, match=message):
        load(tmp_path)


def test_a_launch_comes_back_as_written(tmp_path):
    store.create_trace(tmp_path, MANIFEST)
    launch = store.Launch(
        command=["", "\udcff"], spool="/s", rank=1, tally=store.LaunchCounters(1, 2)
    )
    store.write_launch(tmp_path, launch)
    assert store.read_launches(tmp_path) == [launch]


def test_racing_collectors_get_different_process_numbers(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(store.claim_process, [tmp_path] * 64)) == list(range(64))


def test_queue_numbers_are_readable_and_never_collide():
    assert [store.queue_number(0, 1), store.queue_number(3, 2)] == [1, 3002]
    pairs = [(process, queue) for process in (0, 1, 2, 999_999) for queue in range(1, 3000)]
    assert len({store.queue_number(*pair) for pair in pairs}) == len(pairs)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, (None, None)),
        ({"RANK": "5", "WORLD_SIZE": "8", "OMPI_COMM_WORLD_RANK": "1"}, (5, 8)),
        ({"RANK": "captain", "PMI_RANK": "1", "PMI_SIZE": "2", "SLURM_PROCID": "0"}, (1, 2)),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, (0, None)),
    ],
)
def test_the_innermost_launcher_gives_the_rank(variables, expected):
    assert rank_and_size(variables) == expected
