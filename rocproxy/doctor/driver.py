"""Checks the kernel's side: the driver, its GPUs, and whether this user may open them.

`root` is the folder that holds dev/ and sys/.
"""

import errno
import grp
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from rocproxy.doctor.diagnosis import Diagnosis, Severity

_PASS_DEVICES = (
    "Start the container with --device /dev/kfd --device /dev/dri (Apptainer: --rocm; "
    "Kubernetes: request amd.com/gpu)."
)
_ASK_KERNEL = "See why with `sudo dmesg | grep -e amdgpu -e kfd`."
_CONTAINER_MARKS = {
    ".dockerenv": "Docker",
    "run/.containerenv": "Podman",
    ".singularity.d": "Apptainer",
    "run/secrets/kubernetes.io": "Kubernetes",
}


def container(root: Path) -> str | None:
    """Return the kind of container that this is, if it is one."""
    marks = _CONTAINER_MARKS.items()
    return next((kind for mark, kind in marks if os.access(root / mark, os.F_OK)), None)


def read_value(file: Path) -> str:
    """Return a small system file's text, or nothing if it is absent or closed to us."""
    try:
        return file.read_text(errors="replace").strip()
    except OSError:
        return ""


def check_driver(root: Path) -> Iterator[Diagnosis]:
    """Yield the state of /dev/kfd, and then of each GPU's render node."""
    if refusal := _try_to_open(root, "dev/kfd"):
        yield Diagnosis("driver", Severity.PROBLEM, *refusal)
        return
    name = f"amdgpu {read_value(root / 'sys/module/amdgpu/version')}".strip()
    yield Diagnosis("driver", Severity.OK, f"{name}; /dev/kfd opens.")
    gpus = _gpus(root)
    if not gpus:
        fix = f"In a batch job, ask for a GPU. {_ASK_KERNEL}"
        yield Diagnosis("driver", Severity.PROBLEM, "The driver shows no GPU to this process.", fix)
    nodes = [f"dev/dri/renderD{gpu.get('drm_render_minor')}" for gpu in gpus]
    refusals = [_try_to_open(root, node) for node in nodes]
    # Containers and batch jobs are often given only some of a machine's GPUs.
    severity = Severity.PROBLEM if all(refusals) else Severity.WARNING
    for gpu, node, refusal in zip(gpus, nodes, refusals, strict=True):
        if refusal:
            yield Diagnosis("driver", severity, *refusal)
        else:
            firmware = gpu.get("fw_version", "unknown")
            yield Diagnosis("driver", Severity.OK, f"/{node} opens; GPU firmware {firmware}.")


def _gpus(root: Path) -> list[dict[str, str]]:
    files = (root / "sys/class/kfd/kfd/topology/nodes").glob("*/properties")
    nodes = [
        dict(line.partition(" ")[::2] for line in read_value(file).splitlines())
        for file in sorted(files, key=lambda file: file.parent.name.zfill(4))
    ]
    return [node for node in nodes if node.get("simd_count", "0") != "0"]


def _try_to_open(root: Path, device: str) -> tuple[str, str] | None:
    """Return why a device does not open, and the fix. A cgroup can deny what its mode allows."""
    try:
        os.close(os.open(root / device, os.O_RDWR))
    except FileNotFoundError:
        return _explain_missing(root, device)
    except OSError as error:
        if error.errno == errno.EACCES:
            fix = _permission_fix(root, device)
        elif error.errno == errno.EPERM:
            fix = f"A cgroup withholds it. In a batch job, ask for a GPU. {_PASS_DEVICES}"
        else:
            fix = _ASK_KERNEL
        return f"Cannot open /{device}: {error.strerror}.", fix
    return None


def _explain_missing(root: Path, device: str) -> tuple[str, str]:
    if os.access(root / "sys/module/amdgpu", os.F_OK):
        fix = _PASS_DEVICES if container(root) else _ASK_KERNEL
        return f"/{device} is missing, though the amdgpu driver is loaded.", fix
    fix = "If the machine has an AMD GPU, run `sudo modprobe amdgpu`"
    fix += f" on the host. {_PASS_DEVICES}" if container(root) else "."
    return f"/{device} is missing, and the amdgpu driver is not loaded.", fix


def _permission_fix(root: Path, device: str) -> str:
    try:
        found = (root / device).stat()
    except OSError:
        return f"Ask the administrator for access to /{Path(device).parent}."
    if found.st_gid in (os.getegid(), *os.getgroups()) or not found.st_mode & stat.S_IWGRP:
        return (
            f"No group would help, as its mode is {stat.S_IMODE(found.st_mode):04o}. Ask the "
            "administrator for a udev rule that gives it group render and mode 0660."
        )
    if container(root):
        return f"Start the container with --group-add {found.st_gid}."
    try:
        group = grp.getgrgid(found.st_gid).gr_name
    except KeyError:
        group = str(found.st_gid)
    return f"Join its group with `sudo usermod -aG {group} $USER`, then log in again."
