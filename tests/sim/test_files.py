"""The driver's devices and files, by which frameworks find a GPU."""

import json
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.runtimes("5.2"), pytest.mark.mode("plain")]

DEVICE = "/sys/devices/virtual/kfd/kfd"
LINK = "/sys/class/kfd/kfd"
PCI = "/sys/bus/pci/devices/0051:01:00.0"
NODES = f"{LINK}/topology/nodes"

IN_PYTHON = f"""
import glob, json, os, pathlib
nodes = pathlib.Path("{NODES}")
read = lambda path: dict(line.split() for line in path.read_text().splitlines())
print(json.dumps({{
    "folders": [entry.name for entry in os.scandir(nodes) if entry.is_dir()],
    "walk": sum(len(files) for _, _, files in os.walk(nodes)),
    "fwalk": sum(len(files) for _, _, files, _ in os.fwalk(nodes)),
    "render": sorted(glob.glob("/dev/dri/renderD*")),
    "pci": [name for name in os.listdir("/sys/bus/pci/devices") if name.startswith("0051:")],
    "pci by descriptor": len(os.listdir(os.open("/sys/bus/pci/devices/", os.O_RDONLY))),
    "real": os.path.realpath("{LINK}"),
    "writable": [os.access(path, os.W_OK) for path in ("/dev/kfd", nodes / "1/gpu_id")],
    "gpu": read(nodes / "2/properties"),
    "link": read(nodes / "2/io_links/0/properties"),
}}))
"""


def test_every_spelling_gives_the_same_answer(run_sim, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real" / "file").touch()
    answers = {
        "/dev/kfd": "ccccccc 111 /dev/kfd -1 0",
        "/dev/dri/renderD128": "ccccccc 111 /dev/dri/renderD128 -1 0",
        "/dev/dri/renderD129": "------- 000 - -1 0",
        f"{NODES}/1//caches/": f"ddddddd 111 {DEVICE}/topology/nodes/1/caches 4 2",
        f"{NODES}/0/../1/gpu_id": f"fffffff 111 {DEVICE}/topology/nodes/1/gpu_id -1 0",
        f"{NODES}/2": "------- 000 - -1 0",
        LINK: f"ddddddl 111 {DEVICE} 3 14",
        "/sys/class/drm/card0/device/vendor": f"fffffff 111 {PCI}/vendor -1 0",
        "/sys/class/drm/renderD129": "------- 000 - -1 0",
        tmp_path / "real": f"ddddddd 111 {tmp_path.resolve()}/real 3 1",
        tmp_path / "absent": "------- 000 - -1 0",
    }
    assert run_sim("sim_files", *answers).stdout.splitlines() == [*answers.values()]


def test_python_and_find_see_the_topology(run_sim):
    seen = json.loads(run_sim(sys.executable, "-I", "-S", "-c", IN_PYTHON, gpus=2).stdout)
    found = run_sim("/usr/bin/find", NODES, "-type", "f", gpus=2).stdout.splitlines()
    assert seen["folders"] == ["0", "1", "2"]
    assert seen["walk"] == seen["fwalk"] == len(found) == 22
    assert seen["render"] == ["/dev/dri/renderD128", "/dev/dri/renderD129"]
    assert (seen["real"], seen["writable"]) == (DEVICE, [True, False])
    assert seen["pci"] == ["0051:01:00.0", "0051:02:00.0"]
    assert seen["pci by descriptor"] == len([*Path("/sys/bus/pci/devices").iterdir()]) + 2
    assert (seen["gpu"]["domain"], seen["gpu"]["location_id"]) == (str(0x51), str(2 << 8))
    # JAX counts the nodes that have SIMDs, and RCCL needs the rest.
    assert {"simd_count", "domain", "location_id", "unique_id", "vendor_id"} <= seen["gpu"].keys()
    assert {"min_bandwidth", "max_bandwidth", "weight", "type"} <= seen["link"].keys()
