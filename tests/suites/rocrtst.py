"""ROCr's own tests. Debian's package of them needs a version of AMD SMI that Debian lacks."""

import shutil
import subprocess
from pathlib import Path

from support.runtimes import NEWEST_TREE

PACKAGE = "libhsa-runtime64-tests"


def unpack(folder: Path) -> Path:
    """Put the package's files into `folder`, and return the test program.

    The tests use AMD SMI only to print clocks and temperatures. So `folder` gets a library of that
    name, whose functions all answer "not supported".
    """

    def run(*command: str | Path, text: str = "") -> str:
        return subprocess.check_output(command, cwd=folder, input=text, text=True)

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    apt = ["apt-get", "-qq", "-o", f"Dir={NEWEST_TREE}", "-o", "Dir::Cache=."]
    run(*apt, "-o", "APT::Sandbox::User=root", "download", f"{PACKAGE}/experimental")
    run("dpkg-deb", "--extract", next(folder.glob("*.deb")), ".")
    program = folder / "usr/libexec/rocm" / PACKAGE / "rocrtst64"
    imported = run("nm", "--dynamic", "--undefined-only", program).split()
    source = "".join(f"int {name}() {{ return 2; }}" for name in imported if "amdsmi_" in name)
    run("cc", "-shared", "-fPIC", "-o", "libamd_smi.so.26", "-x", "c", "-", text=source)
    return program
