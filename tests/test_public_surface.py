"""Nothing that the manual shows goes away. Additions pass, and all other names may change.

Before a release, pin them too: run this file with `PYTHONPATH=tests`, and save what it prints
as public_surface.txt.
"""

import dataclasses
import inspect
import pkgutil
import re
import typing
from pathlib import Path

import click
from rocproxy.cli.main import main
from support import manual

PINNED = Path(__file__).with_name("public_surface.txt")
PACKAGES = ("rocproxy", "rocproxy.gate", "rocproxy.hsa")
CODE = "\n".join(
    text
    for page in manual.PAGES
    if page.stem not in ("architecture", "development")
    for text in (*manual.code_spans(page), *(block.text for block in manual.blocks(page)))
)
WORDS = set(re.findall(r"\w+", CODE))


def names_in_modules():
    """Return the names that the manual takes from the modules of rocproxy.analysis."""
    names = set(re.findall(r"(rocproxy\.analysis[\w.]+)\(", CODE))
    for module, listed in re.findall(r"from (rocproxy\.analysis[\w.]+) import (.+)", CODE):
        names |= {f"{module}.{name}" for name in listed.split(", ")}
    return sorted(names)


def ways_to_call(function):
    """Return the required parameters as one word, then a word for each optional one."""
    required, optional = [], []
    for place, (name, one) in enumerate(inspect.signature(function).parameters.items()):
        if typing.get_origin(one.annotation) is typing.Unpack:
            (options,) = typing.get_args(one.annotation)
            optional += [f"{option}=" for option in options.__annotations__]
        elif one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            optional.append("*" if one.kind is one.VAR_POSITIONAL else "**")
        elif one.default is one.empty:
            required.append(name)
        else:
            optional.append(f"{name}=" if one.kind is one.KEYWORD_ONLY else f"{name}@{place}=")
    return [f"({','.join(required)})", *optional]


def class_surface(name, kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("rocproxy")]
    members = {key: value for base in reversed(ours) for key, value in vars(base).items()}
    public = {key: members[key] for key in members if not key.startswith("_")}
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
    for name in (*names, "rocproxy.range", *names_in_modules()):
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


def is_shown(word):
    """Say whether the manual has a name, a member or an optional parameter."""
    name = re.search(r"(\w*)(@\d+)?=?$", word.removesuffix(".__init__"))[1]
    return not name or name in WORDS or name.isupper()  # An enumeration is public as a whole.


def shown_surface():
    """Return what the manual shows. It must show every flag, as test_docs.py checks."""
    python = {name: [*filter(is_shown, words)] for name, words in python_surface()}
    # Users meet the members of a result without ever naming its class.
    has_members = {name for name, words in python.items() if any(w[0] == "." for w in words)}
    python = {name: python[name] for name in python if is_shown(name) or name in has_members}
    return python | dict(command_surface())


def missing(pinned, present):
    lines = (line.partition(":") for line in pinned.splitlines())
    gone = {
        name: sorted(set(words.split()) - set(present[name])) if name in present else ["itself"]
        for name, _, words in lines
    }
    return {name: words for name, words in gone.items() if words}


def test_no_pinned_name_parameter_command_or_flag_is_gone():
    assert missing(PINNED.read_text(), surface()) == {}


def test_only_what_the_manual_shows_is_pinned():
    assert missing(PINNED.read_text(), shown_surface()) == {}


def test_a_removal_is_noticed():
    pinned = "rocproxy.load: (path) ranks= pids=\nrocproxy trace: --sim --fast\nrocproxy.open:"
    assert missing(pinned, surface()) == {
        "rocproxy.load": ["pids="],
        "rocproxy trace": ["--fast"],
        "rocproxy.open": ["itself"],
    }


if __name__ == "__main__":
    for name, words in shown_surface().items():
        print(" ".join([f"{name}:", *words]))
