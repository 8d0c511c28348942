"""Floods and crowds of processes lose nothing while there is room, and leave room for others."""

import resource
import subprocess
import time

import pytest
from support.launch import ROCPROXY
from support.programs import build
from support.runtimes import SYSTEM

import rocproxy

MIB = 1 << 20
RECORD_BYTES = 96
# rocproxy is stopped while the programs run. The last line of output is the disk's free bytes.
FLOOD = """
    kill -STOP $PPID
    for n in $(seq $1); do "$app" 1 $2 4096 & done; wait
    df -B1 --output=avail small | tail -1
    kill -CONT $PPID"""


def flood(shell, tmp_path, processes, packets, disk, setup=":", output="run"):
    """Return the trace, the bytes that were free when the flood ended, and the closing summary."""
    script = f"""
        {setup}
        "$rocproxy" trace -o {output} --spool small --sim -- sh -c "$1" sh {processes} {packets}
        [ -d run ] || cp -r {output} run"""
    done = shell(script, FLOOD, disk=disk)
    return rocproxy.load(tmp_path / "run"), int(done.stdout.split()[-1]), done.stderr


def test_a_backlog_that_takes_most_of_the_disk_loses_nothing(shell, tmp_path):
    trace, free, _ = flood(shell, tmp_path, 1, 400_000, disk="48m")
    assert free < 12 * MIB
    assert (trace.count("packets"), trace.problems) == (400_001, [])


def test_floods_leave_a_tenth_of_the_disk_where_the_trace_then_fits(shell, tmp_path):
    trace, free, said = flood(shell, tmp_path, 3, 200_000, disk="40m", output="small/run")
    # Processes that ask at the same moment can each take a chunk and a spare.
    assert 4 * MIB - 3 * 512 * 1024 <= free < 5 * MIB
    recorded = trace.count("packets")
    assert recorded * RECORD_BYTES > 30 * MIB
    assert trace.processes["lost_packets"].sum() == 600_003 - recorded
    assert f"Sent: 600,003 packets, {recorded:,} recorded on 3 queues" in said


SHORT_MACHINE = """
    printf 'MemTotal: 8000000 kB\\nMemFree: 1 kB\\nMemAvailable: 700000 kB\\n' > meminfo
    mount --bind meminfo /proc/meminfo"""
# A limit of 1,000 bytes at the top, in the files of both versions of control groups.
GROUP = """
    mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir memory
    echo 1000 | tee memory.max > memory/memory.limit_in_bytes
    echo 990 | tee memory.current > memory/memory.usage_in_bytes
    printf 'anon 1\\ninactive_file {0}\\ntotal_inactive_file {0}\\n' > memory.stat
    cp memory.stat memory; cd - > /dev/null"""


@pytest.mark.parametrize(
    ("setup", "is_short"),
    [(SHORT_MACHINE, True), (GROUP.format(50), True), (GROUP.format(500), False)],
    ids=["machine", "group", "group-full-of-cache"],
)
def test_a_spool_in_memory_stops_growing_when_memory_is_short(shell, tmp_path, setup, is_short):
    trace, free, said = flood(shell, tmp_path, 1, 250_000, disk="100m", setup=setup)
    assert (free > 83 * MIB) == is_short
    assert trace.complete != is_short
    assert ("Cannot allocate memory" in said) == is_short
    assert trace.count("packets") + trace.processes["lost_packets"].sum() == 250_001


def test_a_backlog_is_given_back_while_the_program_lives_and_then_used_again(shell, tmp_path):
    script = """
        mkfifo requests answers
        "$rocproxy" trace -q -o run --spool small --sim -- "$1" < requests > answers &
        exec 3> requests 4< answers
        echo 0 >&3; read answer <&4
        used() { df -BM --output=used small | tail -1 | tr -d M; }
        for round in 1 2; do
            kill -STOP $!; echo 500000 >&3; read answer <&4; used; kill -CONT $!
            for try in $(seq 400); do [ $(used) -le 22 ] && break; sleep 0.1; done; used
        done
        stat -c %s small/*/*.spool
        exec 3>&-; wait $!"""
    done = shell(script, build("on_request"), disk="64m")
    *used, size = map(int, done.stdout.split())
    assert min(used[0::2]) > 45
    assert max(used[1::2]) <= 22
    assert size < 56 * MIB
    trace = rocproxy.load(tmp_path / "run")
    assert (trace.count("packets"), trace.problems) == (1_000_000, [])


@pytest.mark.parametrize("hard", [48, None], ids=["low-hard-limit", "low-soft-limit"])
def test_more_processes_than_descriptors_cost_kilobytes_each(tmp_path, hard):
    processes, soft = 60, 48
    limits = soft, hard or resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    spools = tmp_path / "spools"
    spools.mkdir()
    options = ["-q", "-o", "run", "--spool", spools, "--sim"]
    with subprocess.Popen(
        [ROCPROXY, "trace", *options, "--", build("fan"), str(processes)],
        cwd=tmp_path,
        env=SYSTEM.environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, limits),
    ) as run:
        assert int(run.stdout.readline()) == soft
        files = [path.stat() for path in spools.glob("*/*.spool")]
        deadline = time.monotonic() + 120
        while len(list(tmp_path.glob("run/ranges/0*"))) < processes:
            assert run.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.1)
    assert run.returncode == 0
    assert len(files) == processes
    assert max(max(file.st_size, file.st_blocks * 512) for file in files) <= 32 * 1024
    trace = rocproxy.load(tmp_path / "run")
    assert (trace.ranges["pid"].nunique(), trace.problems) == (processes, [])
    assert list(spools.iterdir()) == []
