"""Each check passes and fails as it should, on folders laid out like a machine's."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from rocproxy import native
from rocproxy.doctor import driver, host, runtimes, variables

NODES = "sys/class/kfd/kfd/topology/nodes"
CLOCK = "sys/devices/system/clocksource/clocksource0"
NOBODY = 65534


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def said(findings):
    return [(finding.status, finding.message) for finding in findings]


@contextmanager
def unprivileged():
    user = os.geteuid()
    os.seteuid(user or NOBODY)  # Modes do not bind root.
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A machine with two GPUs. The path is relative, so that any user can follow it."""
    gpu = "simd_count 416\nfw_version 78\ndrm_render_minor {}\n"
    files = dict.fromkeys(["dev/kfd", "dev/dri/renderD128", "dev/dri/renderD129"], "")
    files["sys/module/amdgpu/version"] = "6.10.5\n"
    files[f"{NODES}/0/properties"] = "simd_count 0\n"
    files |= {f"{NODES}/{9 + n}/properties": gpu.format(128 + n) for n in range(2)}
    write(tmp_path, files)
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    return Path()


def test_a_sound_driver_passes(root):
    assert said(driver.check_driver(root)) == [
        ("ok", "amdgpu 6.10.5; /dev/kfd opens."),
        ("ok", "/dev/dri/renderD128 opens; GPU firmware 78."),
        ("ok", "/dev/dri/renderD129 opens; GPU firmware 78."),
    ]


def test_missing_gpus_are_a_problem_only_when_none_is_left(root):
    def statuses():
        return [finding.status for finding in driver.check_driver(root)]

    (root / "dev/dri/renderD128").unlink()
    assert statuses() == ["ok", "warning", "ok"]
    (root / "dev/dri/renderD129").unlink()
    assert statuses() == ["ok", "problem", "problem"]
    shutil.rmtree(root / NODES)
    assert statuses() == ["ok", "problem"]


def test_the_fix_for_a_missing_device_fits_the_machine(root):
    def fix():
        [finding] = driver.check_driver(root)
        assert finding.status == "problem"
        return finding.fix

    (root / "dev/kfd").unlink()
    assert "dmesg" in fix()
    write(root, {"run/.containerenv": ""})
    assert fix().startswith("Start the container with --device /dev/kfd --device /dev/dri")
    shutil.rmtree(root / "sys/module")
    assert "`sudo modprobe amdgpu` on the host" in fix()


def test_the_fix_for_a_closed_device_fits_its_group_and_mode(root):
    def fix():
        with unprivileged():
            [finding] = driver.check_driver(root)
        assert said([finding]) == [("problem", "Cannot open /dev/kfd: Permission denied.")]
        return finding.fix

    (root / "dev/kfd").chmod(0o400)
    assert fix().startswith("No group would help, as its mode is 0400.")
    if os.geteuid() == 0:  # Only root can give a file to a group that it is not in.
        os.chown(root / "dev/kfd", 0, 54321)
        (root / "dev/kfd").chmod(0o660)
        assert "`sudo usermod -aG 54321 $USER`" in fix()
        write(root, {".dockerenv": ""})
        assert fix() == "Start the container with --group-add 54321."


def test_a_spool_folder_must_be_writable_roomy_and_local(tmp_path):
    shared = tmp_path.resolve() / "my lustre"
    (shared / "job").mkdir(parents=True)
    place = str(shared).replace(" ", r"\040")
    write(tmp_path, {"proc/self/mounts": f"a / xfs rw 0 0\nb {place} lustre rw 0 0\n"})
    cases = [(tmp_path, 1), (tmp_path, 2**60), (shared / "job", 1), (tmp_path / "absent", 1)]
    good, small, remote, absent = (host.check_spool(*case, tmp_path) for case in cases)
    assert (good.status, "(xfs)" in good.message) == ("ok", True)
    assert (small.status, "may need" in small.message) == ("warning", True)
    assert (remote.status, "network file system" in remote.message) == ("warning", True)
    assert (absent.status, "No such file" in absent.message) == ("problem", True)


def test_a_slow_clock_is_a_warning(tmp_path):
    write(tmp_path, {f"{CLOCK}/current_clocksource": "tsc\n"})
    assert host.check_clock(tmp_path).status == "ok"
    write(tmp_path, {f"{CLOCK}/current_clocksource": "hpet\n"})
    assert host.check_clock(tmp_path).status == "warning"
    write(tmp_path, {f"{CLOCK}/available_clocksource": "tsc hpet\n"})
    assert host.check_clock(tmp_path).fix == f"echo tsc | sudo tee /{CLOCK}/current_clocksource"


@pytest.mark.parametrize(("kept", "status"), [(None, "ok"), (10, "problem"), (5000, "problem")])
def test_a_truncated_library_is_a_problem(tmp_path, kept, status):
    (tmp_path / "shim.so").write_bytes(native.library("shim").read_bytes()[:kept])
    assert host.check_library(tmp_path / "shim.so").status == status


def test_other_runtimes_are_listed_once_each(tmp_path):
    root = tmp_path.resolve() / "[odd]"
    official = "opt/rocm-6.3.3/lib/libhsa-runtime64.so.1.14.60303"
    wheel = "venv/lib/python3.12/site-packages/torch/lib/libhsa-runtime64.so"
    used = "usr/lib64/libhsa-runtime64.so.1.5.0"
    write(root, dict.fromkeys([official, wheel, used], ""))
    (root / "opt/rocm").symlink_to("rocm-6.3.3")
    found = runtimes.check_copies(str(root / used), {"VIRTUAL_ENV": str(root / "venv")}, root)
    assert [finding.message for finding in found if str(root) in finding.message] == [
        f"Another copy: {root / official} (ROCm 6.3.3)",
        f"Another copy: {root / wheel}",
    ]


@pytest.mark.parametrize(
    ("env", "statuses"),
    [
        ({"PATH": "/bin", "AMD_DIRECT_DISPATCH": "1"}, ["ok"]),
        ({"HIP_VISIBLE_DEVICES": "1,0"}, ["note"]),
        ({"HIP_VISIBLE_DEVICES": "GPU-1234"}, ["note"]),
        ({"HIP_VISIBLE_DEVICES": "2"}, ["problem"]),
        ({"CUDA_VISIBLE_DEVICES": "-1"}, ["problem"]),
        ({"HIP_VISIBLE_DEVICES": "0", "CUDA_VISIBLE_DEVICES": "-1"}, ["note", "note"]),
        ({"HIP_VISIBLE_DEVICES": ""}, ["warning"]),
        ({"AMD_DIRECT_DISPATCH": "0", "HSA_ALLOCATE_QUEUE_DEV_MEM": "1"}, ["warning", "warning"]),
    ],
)
def test_variables_are_judged_against_the_gpus(env, statuses):
    assert [finding.status for finding in variables.check_variables(env, 2)] == statuses


def test_unknown_variables_show_only_small_numbers():
    env = {"HSA_XNACK": "1", "AMD_API_KEY": "12345678", "PASSWORD": "1"}
    assert said(variables.check_variables(env, 1)) == [
        ("note", "Also set: AMD_API_KEY, HSA_XNACK=1")
    ]


def test_rival_tools_are_told_from_other_libraries(tmp_path):
    env = {
        "HSA_TOOLS_LIB": f'"{tmp_path}/a b.so" {native.library("shim")}',
        "LD_PRELOAD": "libjemalloc.so:libroctracer64.so",
        "ROCP_TOOL_LIBRARIES": "libmine.so",
    }
    rival = "which may change or add packets unseen."
    assert said(variables.check_tools(env)) == [
        ("warning", f"HSA_TOOLS_LIB names {tmp_path}/a b.so, which does not exist."),
        ("note", "LD_PRELOAD loads libjemalloc.so."),
        ("warning", f"LD_PRELOAD loads libroctracer64.so, {rival}"),
        ("warning", f"ROCP_TOOL_LIBRARIES loads libmine.so, {rival}"),
    ]
