"""Tells the files that a package manager installed from those that the user works on."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath

_PACKAGE_FOLDER = re.compile(
    r"/(site|dist)-packages/|/usr/(local/)?(lib(64|exec)?|include|share)/|^/lib(64)?/"
    r"|^/opt/(rocm[^/]*|amdgpu|cray)/|^/(nix|gnu)/store/|/torchinductor_[^/]*/"
)
_PROGRAM_FOLDER = re.compile(r"/usr/(local/)?s?bin/")
# Spack and EasyBuild leave one of these in each package's prefix.
_PREFIX_MARKS = (".spack/spec.json", "easybuild/reprod")
_CONDA_FOLDERS = ("lib", "lib64", "libexec", "include", "share")
_OWN_PACKAGE = f"{Path(__file__).parents[2]}/"


@lru_cache(maxsize=4096)
def is_installed(path: str) -> bool:
    """Return whether a file or folder belongs to an installed package."""
    if _PACKAGE_FOLDER.search(f"{path}/") or path.startswith(_OWN_PACKAGE):
        return True
    place = PurePath(path)
    if not place.is_absolute():
        return False
    is_program = place.parent.name in ("bin", "sbin") and place.suffix != ".py"
    if is_program and (_PROGRAM_FOLDER.search(path) or _is_environment(place.parent.parent)):
        return True
    return any(_is_package(part) for part in (place, *place.parents) if part.name)


def _exists(place: PurePath) -> bool:
    with suppress(OSError):  # such as a folder that we may not enter
        return Path(place).exists()
    return False


def _is_environment(folder: PurePath) -> bool:
    return any(_exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


@lru_cache(maxsize=4096)
def _is_package(place: PurePath) -> bool:
    if place.name in _CONDA_FOLDERS and _exists(place.parent / "conda-meta"):
        return True
    if any(_exists(place / mark) for mark in _PREFIX_MARKS):
        return True
    return place.name in _installed_by_pip(place.parent)


@lru_cache(maxsize=1024)
def _installed_by_pip(folder: PurePath) -> frozenset[str]:
    """Return the names in a folder that `pip install --target` has put there."""
    names: set[str] = set()
    with suppress(OSError, ValueError):
        for record in Path(folder).glob("*.dist-info/RECORD"):
            names.update(re.findall(r"^[^/,\n]+", record.read_text(errors="replace"), re.MULTILINE))
    return frozenset(names)
