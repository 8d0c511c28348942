"""Compiles the target programs in tests/programs, once for each content."""

import fcntl
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests" / "programs"
INCLUDE = ROOT / "hooks" / "include"
BUILT = ROOT / ".cache" / "programs"
DEVICE_LIBRARIES = "--rocm-device-lib-path=/usr/lib/x86_64-linux-gnu/amdgcn/bitcode"
SUFFIXES = (".hip", ".c", ".cpp", ".cl")


def build(program, *flags, arch="gfx90a"):
    """Compile tests/programs/PROGRAM.{hip,c,cpp,cl}, or a source's Path; return the result's path.

    A .cl file becomes a code object for `arch`. C and C++ get the path of the one made from
    kernels.cl as the macro KERNELS_PATH. Pass "-shared", "-fPIC" for a library. Source with an
    OpenMP target region is built for offload to `arch`.
    """
    source = program if isinstance(program, Path) else find_source(program)
    if source is None:
        raise FileNotFoundError(f"{PROGRAMS} has no source named {program}")
    command = [*compiler_command(source, arch), *map(str, flags)]
    # What scripts/test-newest links against its glibc may not run on the system's.
    recipe = repr([*command, os.confstr("CS_GNU_LIBC_VERSION")])
    digest = hashlib.sha256(recipe.encode() + content(source)).hexdigest()[:16]
    target = BUILT / digest / source.stem
    target.parent.mkdir(parents=True, exist_ok=True)
    with (target.parent / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel workers ask for the same program
        if not target.exists():
            compile_to(target, command)
    return target


def command_for(program, *args, arch="gfx90a"):
    """Return the command line for a program: a name in tests/programs, or any executable."""
    if isinstance(program, str) and "/" not in program:
        if (script := PROGRAMS / f"{program}.py").exists():
            return [sys.executable, str(script), *map(str, args)]
        if find_source(program):
            program = build(program, arch=arch)
    return [str(program), *map(str, args)]


def find_source(name):
    candidates = (PROGRAMS / f"{name}{suffix}" for suffix in SUFFIXES)
    return next((path for path in candidates if path.exists()), None)


def compiler_command(source, arch):
    if source.suffix == ".hip":
        return ["hipcc", "-O1", "-std=c++17", f"--offload-arch={arch}", str(source), "-pthread"]
    if source.suffix == ".cl":
        target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={arch}", "-nogpulib"]
        return ["clang-15", "-O2", *target, str(source)]
    if "#pragma omp target" in source.read_text():
        target = ["-fopenmp-targets=amdgcn-amd-amdhsa", "-Xopenmp-target", f"-march={arch}"]
        return ["clang-15", "-O2", "-fopenmp", *target, DEVICE_LIBRARIES, str(source)]
    compiler = ["gcc"] if source.suffix == ".c" else ["g++", "-std=c++20"]
    kernels = f'-DKERNELS_PATH="{build("kernels", arch=arch)}"'
    libraries = ["-pthread", "-Wl,--as-needed", "-lhsa-runtime64"]
    return [*compiler, "-O2", "-g", "-Wall", f"-I{INCLUDE}", kernels, str(source), *libraries]


def content(source):
    """Return the bytes of a source and of the project's headers that it includes."""
    text = source.read_bytes()
    names = re.findall(r'^#include ["<](.+)[">]', text.decode(), re.MULTILINE)
    headers = (folder / name for name in names for folder in (source.parent, INCLUDE))
    return text + b"".join(content(header) for header in headers if header.exists())


def compile_to(target, command):
    partial = target.with_suffix(".partial")
    result = subprocess.run(
        [*command, "-o", str(partial)],
        env={**os.environ, "HIP_PLATFORM": "amd"},  # else hipcc prefers an installed nvcc
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, f"{' '.join(command)}\n{result.stdout}{result.stderr}"
    partial.rename(target)
