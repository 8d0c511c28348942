"""However a child is started, it is recorded, or the trace is incomplete and names it."""

import os
import select
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.compare import causes
from support.launch import ROCPROXY, run_process
from support.programs import PROGRAMS
from support.runtimes import SYSTEM

import rocproxy
from rocproxy import native

pytestmark = pytest.mark.mode("plain")

WAYS = (
    *("execve", "execv", "execvp", "execvpe", "execl", "execlp", "execle", "fexecve", "execveat"),
    *("posix_spawn", "posix_spawnp", "system", "popen"),
)
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"
# Covers the spool folder and the trace.
HIDING = """sh -c 'mount -t tmpfs none "$hidden" && exec "$@"' sh"""
# Prints its pid, and waits for a line before it runs its arguments.
WAITING = """sh -c 'echo $$; read _; exec "$@"' sh"""
# Keeps its standard output open until the trace has a note, or for a minute.
UNTIL_NOTED = (
    """timeout 60 sh -c 'until ls "$hidden"/run/launches/*.note; do sleep 0.05; done' """
    "3>&1 >noted 2>&1"
)

needs_root = pytest.mark.skipif(
    os.geteuid() != 0 and not os.environ.get("CI"), reason="only root can become another user"
)


class Scene:
    """Traces shell scripts, in which $app is a program that every user can run."""

    def __init__(self, folder, app):
        folder.chmod(0o755)
        self.folder, self.hidden = folder, folder / "hidden"
        self.hidden.mkdir()
        names = {"app": shutil.copy(app, folder), "hidden": str(self.hidden)}
        self.env = SYSTEM.environment() | names | {"rocproxy": str(ROCPROXY)}
        self.env["python"] = sys.executable

    def trace(self, script, *args, stdin=None):
        """Return the trace. The script must succeed, and leave its stderr empty."""
        with (self.folder / "out").open("w") as out, (self.folder / "err").open("w") as err:
            trace = rocproxy.run(
                ["sh", "-ec", script, "sh", *map(str, args)],
                output=self.hidden / "run",
                spool=self.hidden,
                sim=True,
                env=self.env,
                cwd=self.folder,
                stdin=stdin,
                stdout=out,
                stderr=err,
                timeout=120,
            )
        assert (trace.returncode, (self.folder / "err").read_text()) == (0, "")
        return trace

    def trace_with_late(self, late):
        """Trace a script that leaves `late` waiting. Return the trace, and what lets it run."""
        reader, writer = os.pipe()
        script = f'"$app" send 5; exec 3<&0; {late} <&3 & until [ -s out ]; do sleep 0.01; done'
        trace = self.trace(script, stdin=reader)
        os.close(reader)
        pid = int(self.output)

        def release():
            handle = os.pidfd_open(pid)
            os.write(writer, b"\n")
            os.close(writer)
            assert select.select([handle], [], [], 120)[0]
            os.close(handle)
            return pid

        return trace, release

    @property
    def output(self):
        return (self.folder / "out").read_text()

    @property
    def leftovers(self):
        return sorted(path.name for path in self.hidden.iterdir() if path.name != "run")


@pytest.fixture
def scene(build):
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as folder:
        yield Scene(Path(folder), build("children"))


@pytest.fixture
def private_libraries(scene, monkeypatch):
    """An installation that other users cannot read, and that HIDING covers."""
    folder = scene.hidden / "lib"
    folder.mkdir(mode=0o700)
    for name in ("shim", "sim"):
        shutil.copy(native.library(name), folder)
    monkeypatch.setattr(native, "library", lambda name: folder / f"librocproxy_{name}.so")


@pytest.fixture(scope="module")
def static(tmp_path_factory):
    """A static program that does what env does."""
    path = tmp_path_factory.mktemp("static") / "launcher"
    run_process(["gcc", "-static", PROGRAMS / "static_launcher.c", "-o", path])
    return path


def sent(trace):
    """Return each process's number of packets, in rising order."""
    return sorted(trace.packets.groupby("process").size())


def test_a_cleared_environment_is_recorded_however_the_child_is_started(run_traced, build):
    app = build("children")
    script = "; ".join(f"{app} start {way} '{app} send {n}'" for n, way in enumerate(WAYS, 1))
    run = run_traced("sh", "-ec", f"{script}; {app} clearenv 20")
    run.assert_whole()
    assert sent(run.trace) == [*range(1, len(WAYS) + 1), 20]


def test_overwritten_variables_lose_no_child(scene):
    trace = scene.trace("""
        env -i "$app" send 1
        LD_PRELOAD=libm.so.6 "$app" send 2
        LD_PRELOAD= HSA_TOOLS_LIB= ROCPROXY_SPOOL= "$app" send 3
        env -i sh -c 'env -i "$0" send 4' "$app"
        "$python" -c 'if True:
            import os, subprocess
            app = os.environ["app"]
            subprocess.run([app, "send", "5"], env={}, check=True)
            os.environ.clear()
            assert os.system(app + " send 6") == 0'
    """)
    assert (sent(trace), trace.problems) == ([1, 2, 3, 4, 5, 6], [])


def test_a_child_finds_the_environment_and_the_status_that_it_was_given(scene, static):
    ways = "\n".join(f"\"$app\" start {way} 'env; exit 7' || echo $?" for way in WAYS)
    script = f"""
        env -i printenv
        env -i Z=1 LD_PRELOAD=libm.so.6 HSA_TOOLS_LIB= ASAN_OPTIONS=a=b A=2 printenv
        env -i A=1 "$1"
        env -i sh -c 'ls /proc/self/fd; export -p'
        {ways}
        "$app" start system 'exec grep "^Sig[BI]" /proc/self/status'
    """
    trace = scene.trace(script, static)
    untraced = subprocess.check_output(
        ["sh", "-ec", script, "sh", static],
        env=scene.env,
        cwd=scene.folder,
        close_fds=False,
        text=True,
    )
    assert untraced.count("KEPT=1\n") == len(WAYS)
    assert (scene.output, trace.problems, scene.leftovers) == (untraced, [], [])


@needs_root
def test_a_child_that_becomes_another_user_is_recorded(scene, private_libraries):
    trace = scene.trace(f"""
        {NOBODY} "$app" send 1
        {NOBODY} env -i "$app" send 2
        "$app" setuid-before 3
        "$python" -c 'import subprocess, sys; subprocess.run(sys.argv[1:], user=65534)' \\
            "$app" send 4
        su -s /bin/sh nobody -c '"$app" send 5'
        "$app" setuid-after 50000
        {NOBODY} env -i A=1 printenv
    """)
    assert (sent(trace), trace.problems) == ([1, 2, 3, 4, 5, 50000], [])
    assert (scene.output, scene.leftovers) == ("A=1\n", ["lib"])


def test_a_child_in_namespaces_of_its_own_is_recorded(scene, private_libraries):
    everything = "unshare --map-root-user --mount --net --pid --fork --mount-proc"
    trace = scene.trace(f"""
        unshare --map-root-user --mount {HIDING} "$app" send 1
        {everything} {HIDING} env -i "$app" send 50000
        {everything} {HIDING} "$python" -c 'import subprocess, sys; subprocess.run(sys.argv[1:])' \\
            "$app" send 2
    """)
    assert (sent(trace), trace.problems) == ([1, 2, 50000], [])


def test_a_child_under_another_rocproxy_is_named_in_every_outer_trace(scene):
    trace = scene.trace("""
        "$app" send 5
        env -i "$rocproxy" trace -q --sim -o middle -- "$rocproxy" trace -q -o inner -- \\
            sh -c 'echo $$; exec "$0" send 7' "$app" 2>/dev/null
    """)
    inner, middle = (rocproxy.load(scene.folder / name) for name in ("inner", "middle"))
    assert (sent(trace), sent(inner), inner.problems) == ([5], [7], [])
    for outer in (trace, middle):
        assert causes(outer) == {"nested_trace": 1}
        assert f"pid {int(scene.output)} (children)" in outer.problems[0].message


@pytest.mark.parametrize("kept", [["sim"], ["sim", "shim"]])
def test_a_child_that_a_static_program_strips_of_our_variables_is_named(scene, static, build, kept):
    libraries = ":".join(str(native.library(name)) for name in kept)
    script = f'{UNTIL_NOTED} | "$1" -i "LD_PRELOAD=$2" "$3" linger'
    trace = scene.trace(script, static, libraries, build("endings"))
    assert causes(trace) == {"untraced_processes": 1}
    assert "(endings)" in trace.problems[0].message
    assert "linger" not in trace.problems[0].message


@pytest.mark.parametrize("option", ["--device=/dev/kfd", "--device=amd.com/gpu=all", "--gpus=all"])
def test_a_container_that_is_given_a_gpu_is_named(scene, option):
    shutil.copy("/bin/sh", scene.folder / "docker")  # Only its name and arguments count.
    trace = scene.trace(f"{UNTIL_NOTED} | ./docker -c 'read _ || true' run {option} image")
    assert causes(trace) == {"untraced_container": 1}


def test_a_child_with_another_libc_is_not_given_our_libraries(scene):
    loader, program = scene.folder / "ld-musl-x86_64.so.1", scene.folder / "printenv"
    loader.symlink_to("/lib64/ld-linux-x86-64.so.2")
    source = PROGRAMS / "static_launcher.c"
    run_process(["gcc", f"-Wl,--dynamic-linker={loader}", source, "-o", program])
    scene.trace("./printenv")
    assert "LD_PRELOAD=\n" in scene.output


def test_a_thread_can_be_cancelled_in_system(scene):
    assert scene.trace('"$app" cancel').returncode == 0


def test_recovering_a_late_child_keeps_the_signal_that_killed_a_worker(scene):
    worker = "import os, rocproxy; rocproxy.mark(str(1)); os.kill(os.getpid(), 9)"
    late = f"""( "$python" -c '{worker}' || true ) 2>/dev/null; {WAITING} "$app" send 9"""
    trace, release = scene.trace_with_late(late)
    release()
    assert [*rocproxy.recover(trace.path).launches[0].kills.values()] == [9]


@pytest.mark.parametrize(
    "prefix",
    [
        pytest.param("", id="plain"),
        pytest.param(f"unshare --map-root-user --mount --net {HIDING}", id="namespaces"),
        pytest.param(NOBODY, id="other-user", marks=needs_root),
    ],
)
def test_a_late_child_makes_the_trace_incomplete_until_it_is_recovered(scene, prefix):
    trace, release = scene.trace_with_late(f'{prefix} {WAITING} "$app" send 20000')
    assert (sent(trace), trace.problems, scene.leftovers) == ([5], [], [])

    pid = release()
    trace = rocproxy.load(trace.path)
    assert causes(trace) == {"started_late": 1}
    assert f"pid {pid} (children)" in trace.problems[0].message

    trace = rocproxy.recover(trace.path)
    assert (sent(trace), trace.problems, scene.leftovers) == ([5, 20000], [], [])


def test_a_late_child_that_never_uses_the_gpu_leaves_nothing(scene):
    trace, release = scene.trace_with_late(f"{WAITING} env -i true")
    release()
    assert (rocproxy.load(trace.path).problems, scene.leftovers) == ([], [])


def test_a_late_child_of_a_deleted_trace_runs_and_leaves_nothing(scene):
    trace, release = scene.trace_with_late(f"""{WAITING} sh -c '"$app" send 9 && echo sent'""")
    shutil.rmtree(trace.path)
    release()
    assert (scene.output.split()[1:], [*scene.hidden.iterdir()]) == (["sent"], [])


@needs_root
def test_a_spool_folder_that_another_user_made_is_neither_written_nor_read(scene):
    trace, release = scene.trace_with_late(f'{WAITING} "$app" send 9')
    planted = Path(trace.launches[0].spool)
    planted.mkdir()
    os.chown(planted, 65534, 65534)
    release()
    assert causes(rocproxy.recover(trace.path)) == {"unrecorded_processes": 1}
    assert [*planted.iterdir()] == []
