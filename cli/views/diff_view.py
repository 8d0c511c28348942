"""Shows a comparison, as text or as JSON."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice

import pandas as pd

from rocproxy.analysis.diff.comparison import Diff, Group, Sequence, doubts
from rocproxy.analysis.diff.counts import SUBJECTS, Count
from rocproxy.analysis.diff.packets import NO_RANK, Packet
from rocproxy.analysis.diff.sides import Side
from rocproxy.text import duration, numbered, plural
from rocproxy.trace.files.temporary import known_as

from .diff_lines import Line, lines_of, shown_columns
from .json_stream import echo_json
from .packets_view import shape
from .terminal import Terminal, spelled
from .trust_view import trust_facts

_MOST_SHOWN = 5  # groups of ranks, and sequences in each
_INDEX_WIDTH = 13
_LINES_PRINTED_AT_ONCE = 1000
_ALL = ". --top 0 shows all."
_STYLES = {"-": "red", "+": "green", " ": ""}

_ShortNames = dict[tuple[str, str], str]
"""How a sequence shows a kernel, by the side ("a" or "b") and the name that it has there."""


def show(terminal: Terminal, diff: Diff, top: int | None) -> None:
    """Print the comparison, with at most `top` lines in each table and sequence."""
    for name, side in _sides(diff).items():
        facts = plural(side.trace.count("packets"), "packet")
        if side.trace.simulated:
            facts += ", simulated GPU"
        if side.trace.imported:
            facts += ", imported"
        terminal.sentence(f"{known_as(side.trace)} ({facts})", label=f"{name}:", style="bold")
        for problem in doubts(side.trace):
            terminal.sentence(problem.message, label=f"{name} is incomplete:", style="bold red")
    for note in diff.notes:
        terminal.sentence(note, label="Note:", style="bold yellow")
    terminal.blank()
    terminal.sentence(_verdict(diff), label=f"{diff.verdict.capitalize()}:", style="bold")
    names = _kernel_names(diff)
    groups = diff.groups[: _MOST_SHOWN if top else None]
    short = _short_names(terminal, diff, names) if groups else {}
    for group in groups:
        _show_group(terminal, group, names, short, top)
    terminal.more(len(diff.groups) - len(groups), "rank group", _ALL)
    if diff.times is not None and len(diff.times):
        _show_times(terminal, diff, diff.times, names, top)


def show_json(diff: Diff, top: int | None) -> None:
    """Print the comparison as one JSON object. `top` limits only the sequences' lines."""
    names = _kernel_names(diff)
    sides = {
        name.lower(): {
            "path": str(known_as(side.trace)),
            "packets": side.trace.count("packets"),
            **trust_facts(side.trace),
        }
        for name, side in _sides(diff).items()
    }
    groups = (
        {
            "ranks": _ranks(group.ranks),
            "counts": [vars(count) | {"label": _label(count, names)} for count in group.counts],
            "sequences": _sequences_json(group, top, with_lines=not top or number < _MOST_SHOWN),
        }
        for number, group in enumerate(diff.groups)
    )
    content: dict[str, object] = {"verdict": diff.verdict, **sides, "notes": diff.notes}
    content |= {"same_ranks": _ranks(diff.same_ranks), "groups": groups}
    content["times"] = (
        None if diff.times is None else {"simulated": _simulated(diff), "kernels": diff.times}
    )
    echo_json(content)


def _sequences_json(group: Group, top: int | None, with_lines: bool) -> Iterator[dict[str, object]]:
    """Describe every sequence of a group. Only those that the text shows get their lines."""
    shown = group.sequences[: _MOST_SHOWN if top else None] if with_lines else []
    for sequence, lines in zip(shown, lines_of(shown, top), strict=True):
        if top is None:
            yield _sequence_json(sequence, lines, False)
        else:
            first = list(islice(lines, top))
            yield _sequence_json(sequence, iter(first), next(lines, None) is not None)
    for sequence in group.sequences[len(shown) :]:
        yield _sequence_json(sequence, [], True)


def _sequence_json(
    sequence: Sequence, lines: Iterable[Line], more_lines: bool
) -> dict[str, object]:
    script = sequence.script
    return {
        "removed": script.removed,
        "added": script.added,
        "cut_short": script.cut_short,
        "departure": {"position": sequence.departure, **_departure(sequence)},
        "lines": lines,
        "more_lines": more_lines,
    }


def _sides(diff: Diff) -> dict[str, Side]:
    return {"Trace": diff.a} if diff.a is diff.b else {"A": diff.a, "B": diff.b}


def _simulated(diff: Diff) -> bool:
    return diff.a.trace.simulated or diff.b.trace.simulated


def _ranks(numbers: list[int]) -> list[int | None]:
    return [None if number == NO_RANK else number for number in numbers]


def _kernel_names(diff: Diff) -> dict[str, str]:
    return diff.a.scanned.kernel_names | diff.b.scanned.kernel_names


def _short_names(terminal: Terminal, diff: Diff, names: dict[str, str]) -> _ShortNames:
    # The name matters most, so it keeps half the width even if a line's details then wrap.
    short = terminal.kernels(names.values(), terminal.width // 2)
    return {
        (letter, name): short[names[side.renamed.get(symbol, symbol)]]
        for letter, side in (("a", diff.a), ("b", diff.b))
        for symbol, name in side.kernels.items()
    }


def _label(count: Count, names: dict[str, str]) -> str:
    return names.get(count.name, count.name) if SUBJECTS[count.what].by_kernel else count.name


def _verdict(diff: Diff) -> str:
    if diff.verdict == "unknown":
        return "what was recorded agrees, but not everything was recorded."
    same = [rank for rank in diff.same_ranks if rank != NO_RANK]
    if not diff.groups:
        where = f" in {len(same):,} ranks" if len(same) > 1 else ""
        limit = ", as far as an import can tell" if diff.a.unknown else ""
        return f"counts and packet sequences agree{where}{limit}"
    odd = sorted(rank for group in diff.groups for rank in group.ranks if rank != NO_RANK)
    if diff.a is diff.b:
        return f"{numbered('rank', odd)} (B, +) against {numbered('rank', same)} (A, -)."
    where = f" in {numbered('rank', odd)}" if odd else ""
    agreeing = f" No change in {numbered('rank', same)}." if same else ""
    return f"B (+) departs from A (-){where}.{agreeing}"


def _show_group(
    terminal: Terminal, group: Group, names: dict[str, str], short: _ShortNames, top: int | None
) -> None:
    if ranks := [rank for rank in group.ranks if rank != NO_RANK]:
        terminal.blank()
        terminal.lines([numbered("Rank", ranks)], "bold underline")
    order = list(SUBJECTS)
    counts = sorted(group.counts, key=lambda c: (order.index(c.what), -abs(c.b - c.a)))[:top]
    if counts:
        rows = [(SUBJECTS[c.what].title, c.a, c.b, f"{c.b - c.a:+,}") for c in counts]
        table = pd.DataFrame(rows, columns=["Count", "A", "B", "Change"])
        terminal.table(table, names=[_label(count, names) for count in counts], title="Of")
        terminal.more(len(group.counts) - len(counts), "count", _ALL)
    else:
        terminal.sentence("The counts agree. Packets differ in order, queue or size.")
    sequences = group.sequences[: _MOST_SHOWN if top else None]
    for sequence, lines in zip(sequences, lines_of(sequences, top), strict=True):
        _show_sequence(terminal, sequence, lines, short, sequence is sequences[0], top)
    terminal.more(len(group.sequences) - len(sequences), "sequence", _ALL)


def _departure(sequence: Sequence) -> dict[str, Packet | None]:
    packets = {"a": sequence.packet_a, "b": sequence.packet_b}
    return {side: shown_columns(packet) if packet else None for side, packet in packets.items()}


def _show_sequence(
    terminal: Terminal,
    sequence: Sequence,
    lines: Iterator[Line],
    short: _ShortNames,
    first: bool,
    top: int | None,
) -> None:
    script = sequence.script
    terminal.blank()
    terminal.sentence(
        f"after {plural(sequence.departure, 'equal packet')}; {script.added:,} added and "
        f"{script.removed:,} removed in all",
        label="First departure:" if first else "Another thread or queue:",
        style="bold",
    )
    for name, packet in _departure(sequence).items():
        place = _place(packet, name, short) if packet else "no more packets"
        terminal.outline([f"  {name.upper()}: {place}"])
    terminal.blank()
    terminal.lines([f"  {'Index':>9}  Packet"], "bold")
    for sign, alike in groupby(islice(lines, top), lambda line: line.sign):
        pieces = (piece for line in alike for piece in _wrapped(terminal, _line(line, short)))
        while batch := list(islice(pieces, _LINES_PRINTED_AT_ONCE)):
            terminal.lines(batch, _STYLES[sign])
    if next(lines, None):
        terminal.outline(["  The sequence goes on. --top 0 shows all."], "dim")
    if script.cut_short:
        terminal.sentence(
            "the sequences are too unlike to align in full, so some packets shown as changed may "
            "be common. The counts and the first departure are exact.",
            label="Cut short:",
            style="bold yellow",
        )


def _wrapped(terminal: Terminal, text: str) -> list[str]:
    indent = len(text) - len(text.lstrip())
    return terminal.wrap(text, _INDEX_WIDTH - indent)


def _name(packet: Packet, side: str, short: _ShortNames) -> str:
    name: str = packet["kernel"] or packet["kind"]
    return short.get((side, name), name)


def _place(packet: Packet, side: str, short: _ShortNames) -> str:
    place = f"queue {packet['queue']}, index {packet['index']:,}"
    place += f", in range {packet['range']}" if packet["range"] else ""
    place += f", from {packet['site']}" if packet["site"] else ""
    return f"{place}: {_name(packet, side, short)}"


def _line(line: Line, short: _ShortNames) -> str:
    indent, packet = "| " * line.depth, line.packet
    if packet is None:
        skipped = f"... {plural(line.times, 'equal packet')}"
        text = f"x{line.times:,}" if line.type == "repeat" else skipped
        return " " * _INDEX_WIDTH + indent + text
    lead = f"{line.sign} {packet['index']:>9,}  {indent}"
    rest = f"  x{line.times:,}" if line.times > 1 else ""
    if line.sign != " ":
        rest += f"  [{_details(packet)}]" + (f"  {packet['site']}" if packet["site"] else "")
    return lead + _name(packet, "a" if line.sign == "-" else "b", short) + rest


def _details(packet: Packet) -> str:
    details = [
        f"{size} {shape(packet, size)}"
        for size in ("grid", "workgroup")
        if packet[f"{size}_x"] is not None
    ]
    details += [f"{name} {packet[name]}" for name in ("lds", "scratch") if packet[name]]
    if packet["acquire"]:
        details.append(f"fences {packet['acquire']}/{packet['release']}")
    if packet["barrier"]:
        details.append("barrier")
    return ", ".join(details)


def _show_times(
    terminal: Terminal, diff: Diff, times: pd.DataFrame, names: dict[str, str], top: int | None
) -> None:
    terminal.blank()
    caveat = "simulated, so they mean nothing" if _simulated(diff) else "over all ranks"
    terminal.sentence(caveat, label="Kernel times:", style="bold yellow")
    shown = times[:top]
    columns = {
        f"{figure.capitalize()} {side.upper()}": shown[f"{figure}_ns_{side}"]
        for figure in ("mean", "total")
        for side in "ab"
    }
    table = pd.DataFrame({title: spelled(values, duration) for title, values in columns.items()})
    table["Change"] = [
        f"+{duration(ns)}" if ns > 0 else duration(ns) for ns in shown["change_ns"].tolist()
    ]
    kernels = [names.get(symbol, symbol) for symbol in shown["symbol"]]
    terminal.table(table, names=kernels, title="Kernel", gap=False)
    terminal.more(len(times) - len(shown), "kernel", _ALL)
