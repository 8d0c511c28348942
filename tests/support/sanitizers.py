"""Builds the shim under a sanitizer, as it is or with one source broken, and runs programs so."""

import fcntl
import json
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rocproxy.native import library
from support.launch import run_process
from support.mutants import mutate
from support.programs import ROOT

HOOKS = ROOT / "hooks"
BUILT = ROOT / ".cache" / "sanitized"


@cache
def fixed_addresses():
    """Return the start of a command that turns off address randomisation, if that is allowed.

    GCC 12's sanitizers fail where the kernel randomises over 28 bits. Containers may refuse this.
    """
    prefix = ("setarch", "--addr-no-randomize")
    return prefix if run_process([*prefix, "true"], check=False).returncode == 0 else ()


@dataclass(frozen=True)
class Sanitizer:
    name: str
    checks: str

    @property
    def flags(self):
        # Without -fno-builtin, GCC expands a small memcpy where ThreadSanitizer does not see it.
        return [f"-fsanitize={self.checks}", "-fno-sanitize-recover=all", "-fno-builtin", "-O1"]

    def shim(self):
        """Return the shim built with this sanitizer. Only what changed is compiled again."""
        folder = BUILT / self.name
        folder.mkdir(parents=True, exist_ok=True)
        flags = f"-DCMAKE_CXX_FLAGS={' '.join(self.flags)} -g1"
        options = ["-GNinja", flags, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        with (folder / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # parallel workers ask for the same build
            run_process(["cmake", "-S", HOOKS, "-B", folder, *options])
            run_process(["cmake", "--build", folder, "--target", "rocproxy_shim"], timeout=800)
        return folder / "shim" / "librocproxy_shim.so"

    def broken_shim(self, folder, name, *edits):
        """Return a shim, made in `folder`, in which hooks/shim/NAME (a .cpp) has these edits.

        It must be one of the files that hooks/shim/CMakeLists.txt compiles one by one.
        """
        built, source = self.shim().parent, HOOKS / "shim" / name
        copy, shim = folder / source.name, folder / "librocproxy_shim.so"
        copy.write_text(mutate(source.read_text(), *edits))
        steps = json.loads((built.parent / "compile_commands.json").read_text())
        steps = {Path(s["file"]): s for s in steps if "rocproxy_shim.dir" in s["command"]}
        # Each command ends with: -o OBJECT -c SOURCE
        commands = {path: shlex.split(step["command"]) for path, step in steps.items()}
        compiler = commands.pop(source)[:-4]
        others = [command[-3] for command in commands.values()]
        run_process([*compiler, "-shared", copy, *others, "-o", shim], cwd=built.parent)
        return shim

    def launcher(self, shim):
        """Return the start of a traced command that swaps the installed shim for `shim`."""
        runtime = run_process(["g++", f"-print-file-name=lib{self.name}.so"]).stdout.strip()
        preload = f"LD_PRELOAD={runtime}:{library('sim')}:{shim}"
        return [*fixed_addresses(), "env", preload, f"HSA_TOOLS_LIB={shim}"]


THREAD = Sanitizer("tsan", "thread")
ADDRESS = Sanitizer("asan", "address,undefined")
