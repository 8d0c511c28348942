"""The table that docs/architecture.md adds needs nothing but what that page shows.

Its code goes into a copy of the package, and allocations.py then uses that copy.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import manual
from support.programs import ROOT

from rocproxy.capture.decode.decoders import CHUNK_KINDS

BLOCKS = [block.text for block in manual.blocks(ROOT / "docs" / "architecture.md")]
NEXT_KIND = max(kind.number for kind in CHUNK_KINDS) + 1


def insert_before(file, pattern, text):
    content, count = re.subn(f"(?={pattern})", text, file.read_text(), count=1)
    assert count == 1
    file.write_text(content)


def test_the_record_takes_one_header_and_no_count(tmp_path):
    include = shutil.copytree(ROOT / "hooks" / "include", tmp_path / "include")
    [record] = (text for text in BLOCKS if text.startswith("struct AllocationRecord"))
    header = include / "rocproxy" / "spool" / "records.h"
    insert_before(header, "  kCount,", "  kAllocations,\n")
    insert_before(header, "}  // namespace", record)
    probe = f"""
        #include <rocproxy/spool.h>
        using namespace rocproxy::spool;
        static_assert(int(ChunkKind::kAllocations) == {NEXT_KIND});
        static_assert(kChunkKinds == {NEXT_KIND + 1} && sizeof(AllocationRecord) == 24);
    """
    command = ["c++", "-std=c++20", "-fsyntax-only", f"-I{include}", "-xc++", "-"]
    subprocess.run(command, input=probe, text=True, check=True)


@pytest.fixture
def extended(tmp_path):
    """A folder with a copy of the package that has the table."""
    package = shutil.copytree(ROOT / "rocproxy", tmp_path / "extended" / "rocproxy")
    for text in (text for text in BLOCKS if text.startswith("# rocproxy/")):
        module = package.parent / text.splitlines()[0].removeprefix("# ")
        module.write_text(re.sub(r'(?<="ALLOCATIONS", )\d+', str(NEXT_KIND), text))
    insert_before(package / "trace/tables/__init__.py", r"\)\n_COUNTED", '    "allocations",\n')
    decoders = package / "capture/decode/decoders.py"
    insert_before(decoders, "DECODERS:", "from .allocations import AllocationDecoder\n")
    insert_before(decoders, r'\)\n"""Every decoder', "    AllocationDecoder,\n")
    return package.parent


def test_all_else_follows_from_the_definition_and_the_decoder(extended, tmp_path):
    # -S leaves out the editable install, which would find the original package first.
    path = [extended, ROOT / "tests", sysconfig.get_path("purelib")]
    script = Path(__file__).with_name("allocations.py")
    command = [sys.executable, "-S", script, tmp_path]
    subprocess.run(command, env={"PYTHONPATH": os.pathsep.join(map(str, path))}, check=True)
