"""Includes under hooks/ go one way, and the shim and the simulator know nothing of each other."""

import graphlib
import os
import re
from collections import defaultdict
from pathlib import Path

import pytest
from support.programs import ROOT

HOOKS = ROOT / "hooks"
INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
X86 = re.compile(r"\basm\b|\b_mm_|__rdtsc|intrin\.h|R_X86_64")
SOURCES = {
    path.relative_to(HOOKS): path.read_text()
    for path in HOOKS.rglob("*")
    if path.suffix in (".h", ".cpp")
}


def resolve(source, name):
    """Return the file that `source` gets for this name, as the build's search path has it."""
    places = (Path(os.path.normpath(Path(top, name))) for top in (source.parts[0], "include"))
    return next(place for place in places if place in SOURCES)


def module(path):
    return path.with_suffix("")


def part(path):
    """Return the folder in the shim or the simulator, or the module if it is in none."""
    return Path(*module(path).parts[:2])


def subpart(path):
    """Like `part`, one level further down."""
    return Path(*module(path).parts[:3])


def faults(sources):
    """Return the rules that these sources break."""
    edges = [
        (path, resolve(path, name))
        for path, text in sources.items()
        for name in INCLUDE.findall(text)
    ]
    found = [f"{a} includes {b}" for a, b in edges if b.parts[0] not in (a.parts[0], "include")]
    found += [
        f"{a} includes {b}" for a, b in edges if (a.parts[0], b.parts[0]) == ("sim", "include")
    ]
    for unit in (module, part, subpart):
        graph = defaultdict(set)
        for a, b in edges:
            graph[unit(a)] |= {unit(b)} - {unit(a)}
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            found.append(f"cycle of {unit.__name__}s: {' <- '.join(map(str, error.args[1]))}")
    return found + [
        f"{path} is particular to x86"
        for path, text in sources.items()
        if X86.search(text) and path.name != "cpu.h" and "x86_64" not in path.name
    ]


def test_the_native_code_keeps_its_layers():
    assert faults(SOURCES) == []


@pytest.mark.parametrize(
    ("file", "line", "fault"),
    [
        ("shim/spool/file.cpp", '#include "queue/hooks.h"', "cycle of parts"),
        ("shim/shmem/search.cpp", '#include "shmem/tap.h"', "cycle of modules"),
        ("shim/shmem/transport/pickups.cpp", '#include "shmem/mpi/hooks.h"', "cycle of subparts"),
        ("shim/attach.cpp", '#include "../sim/gpu/log.h"', "shim/attach.cpp includes sim/"),
        ("sim/gpu/log.cpp", '#include "rocproxy/spool.h"', "sim/gpu/log.cpp includes include/"),
        ("shim/service.cpp", "_mm_pause();", "shim/service.cpp is particular to x86"),
    ],
)
def test_a_broken_rule_is_caught(file, line, fault):
    broken = SOURCES | {Path(file): f"{line}\n{SOURCES[Path(file)]}"}
    assert any(found.startswith(fault) for found in faults(broken))
