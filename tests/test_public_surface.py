"""Nothing that users may rely on goes away. Additions pass.

Before a release, pin them too: `python tests/test_public_surface.py > tests/public_surface.txt`.
"""

import dataclasses
import inspect
import pkgutil
from pathlib import Path

import click
from rocproxy.cli.main import main

PINNED = Path(__file__).with_name("public_surface.txt")
PACKAGES = ("rocproxy", "rocproxy.gate", "rocproxy.hsa")
# The manual names these too.
OTHERS = (
    "rocproxy.analysis.diff.compare",
    "rocproxy.analysis.diff.compare_ranks",
    "rocproxy.analysis.findings.examine.examine",
    "rocproxy.analysis.ranges.inside",
    "rocproxy.analysis.selection.Filter",
    "rocproxy.analysis.selection.select",
    "rocproxy.analysis.summary.summarize",
    "rocproxy.range",
)
# Members that only the package itself uses.
INTERNAL = {
    "apply",
    "environment",
    "kernel_ties",
    "parts",
    "require_bytes",
    "scan_columns",
    "scan_joined",
    "uses_others",
}


def ways_to_call(function):
    """Return the required parameters as one word, then a word for each optional one."""
    required, optional = [], []
    for place, (name, one) in enumerate(inspect.signature(function).parameters.items()):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            optional.append("*" if one.kind is one.VAR_POSITIONAL else "**")
        elif one.default is one.empty:
            required.append(name)
        else:
            optional.append(f"{name}=" if one.kind is one.KEYWORD_ONLY else f"{name}@{place}=")
    return [f"({','.join(required)})", *optional]


def class_surface(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("rocproxy")]
    members = {key: value for base in reversed(ours) for key, value in vars(base).items()}
    public = {key: members[key] for key in members.keys() - INTERNAL if not key.startswith("_")}
    methods = {key: value for key, value in public.items() if inspect.isfunction(value)}
    fields = kind.__dataclass_fields__ if dataclasses.is_dataclass(kind) else ()
    yield name, [f".{key}" for key in sorted({*public, *fields} - {*methods})]
    for key, method in sorted(methods.items()):
        yield f"{name}.{key}", ways_to_call(method)
    # Users get the other classes from functions, and never call them.
    if kind.__name__ in ("Filter", "Runtime", "Simulator", "range"):
        yield f"{name}.__init__", ways_to_call(kind.__init__)


def python_surface():
    names = [f"{one}.{name}" for one in PACKAGES for name in pkgutil.resolve_name(one).__all__]
    for name in (*names, *OTHERS):
        found = pkgutil.resolve_name(":".join(name.rsplit(".", 1)))
        if inspect.isclass(found):
            yield from class_surface(name, found)
        else:
            yield name, ways_to_call(found)


def command_surface():
    context = click.Context(main)
    for name in main.list_commands(context):
        words = []
        for one in main.get_command(context, name).params:
            if isinstance(one, click.Option):
                words += [*one.opts, *one.secondary_opts]
                words += [f"{one.opts[-1]}={value}" for value in getattr(one.type, "choices", ())]
        yield f"rocproxy {name}", words


def surface():
    return dict([*python_surface(), *command_surface()])


def missing(pinned, present):
    lines = (line.partition(":") for line in pinned.splitlines())
    gone = {
        name: sorted(set(words.split()) - set(present[name])) if name in present else ["itself"]
        for name, _, words in lines
    }
    return {name: words for name, words in gone.items() if words}


def test_no_pinned_name_parameter_command_or_flag_is_gone():
    assert missing(PINNED.read_text(), surface()) == {}


def test_a_removal_is_noticed():
    pinned = "rocproxy.load: (path) ranks= pids=\nrocproxy trace: --sim --fast\nrocproxy.open:"
    assert missing(pinned, surface()) == {
        "rocproxy.load": ["pids="],
        "rocproxy trace": ["--fast"],
        "rocproxy.open": ["itself"],
    }


if __name__ == "__main__":
    for name, words in surface().items():
        print(" ".join([f"{name}:", *words]))
