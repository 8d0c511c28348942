"""A bad plugin is refused before the program starts, or else reported and harmless."""

import re
import shutil

import pytest
from support.programs import INCLUDE

import rocproxy
from rocproxy.capture import plugins


def test_the_installed_header_has_the_limits_that_the_launcher_checks():
    header = (rocproxy.include_dir() / "rocproxy" / "plugin.h").read_text()
    assert header == (INCLUDE / "rocproxy" / "plugin.h").read_text()
    assert f"#define ROCPROXY_PLUGIN_VERSION {plugins.VERSION}\n" in header
    assert f"#define ROCPROXY_MAX_INJECTED {plugins.MAX_INJECTED}\n" in header
    settings = (INCLUDE.parent / "shim" / "base" / "settings.h").read_text()
    assert f"kMaxPlugins = {plugins.MAX_PLUGINS};" in settings


def test_what_cannot_work_is_refused_before_anything_starts(plugin, serialize, tmp_path):
    (tmp_path / "text.so").write_text("not a library")
    (tmp_path / "cut.so").write_bytes(serialize.read_bytes()[:3000])
    greedy = plugin("faulty_plugin", "-DINJECTED=8")
    for given, message in [
        ([tmp_path / "absent.so"], "absent.so: there is no such file"),
        ([tmp_path], "there is no such file"),
        ([tmp_path / "a\nb.so"], "its path has a line break"),
        ([tmp_path / "text.so"], "text.so: it is not a shared library"),
        ([tmp_path / "cut.so"], "cut.so: it is not a shared library, or is damaged"),
        ([plugin("faulty_plugin", "-c")], "Build it with -shared"),
        ([plugin("faulty_plugin", "-Drocproxy_plugin=other")], "does not export rocproxy_plugin"),
        ([plugin("faulty_plugin", "-DVERSION=2")], "built for version 2 of plugin.h"),
        ([greedy, greedy], "may inject 16 packets"),
        ([serialize] * 9, "9 plugins are too many"),
        (serialize, "must be a list"),
    ]:
        with pytest.raises(rocproxy.RocproxyError, match=re.escape(message)):
            rocproxy.run(["touch", tmp_path / "ran"], output=tmp_path / "trace", plugins=given)
    assert {path.name for path in tmp_path.iterdir()} == {"text.so", "cut.so"}


def test_the_command_refuses_with_its_own_status(run_cli):
    done = run_cli("trace", "--plugin", "absent.so", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (125, "")
    assert done.stderr.endswith("absent.so: there is no such file.\n")


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_only_a_process_that_starts_hsa_loads_a_plugin(run_traced, build, plugin):
    script = '/bin/true; "$0" batch; /bin/true'
    run = run_traced("/bin/sh", "-c", script, build("sim_harsh"), plugins=[plugin("faulty_plugin")])

    run.assert_whole()
    assert run.stderr == "loaded\n"
    assert run.trace.changes["offset"].tolist() == [1] * 204  # all else was refused
    assert list(run.trace.processes["plugin_errors"][0]) == [
        "faulty had changes refused: a packet of type INVALID would stop its queue for ever.",
        "faulty had changes refused: it injected more packets than it declares.",
    ]


@pytest.mark.runtimes("5.2")
@pytest.mark.mode("plain")
def test_one_that_fails_to_load_is_reported_and_the_others_run(
    run_traced, build, plugin, serialize, tmp_path
):
    gone, newer, greedy = (shutil.copy(serialize, tmp_path / f"a {n}:.so") for n in range(3))
    script = 'rm "$1"; cp "$2" "$3"; cp "$4" "$5"; exec "$0" batch'
    swaps = [plugin("faulty_plugin", "-DVERSION=2"), newer]
    swaps += [plugin("faulty_plugin", "-DINJECTED=16"), greedy]
    given = [gone, newer, greedy, plugin("faulty_plugin", "-DUNRESOLVED"), serialize]
    run = run_traced("/bin/sh", "-c", script, build("sim_harsh"), gone, *swaps, plugins=given)

    run.assert_whole()
    [process] = run.trace.processes.itertuples()
    assert list(process.plugins) == ["serialize"]
    assert run.trace.changes["plugin"].tolist() == ["serialize"] * 204
    causes = ["No such file", "another plugin.h", "MAX_INJECTED", "undefined_function"]
    for path, cause, error in zip(given[:-1], causes, process.plugin_errors, strict=True):
        assert error.startswith(f"{path} was not loaded: ") and cause in error
