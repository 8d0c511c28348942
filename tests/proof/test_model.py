"""Checks the model of the forwarder in every interleaving, and that broken models fail."""

import re
from pathlib import Path

import pytest
from support.launch import run_process
from support.mutants import mutate

MODEL = Path(__file__).with_name("forwarder.pml").read_text()

TWO_LAPS = ("PRODUCERS=2", "PACKETS=5")
SYSTEMS = {
    "two producers lap the ring twice": TWO_LAPS,
    "three producers": ("PRODUCERS=3", "PACKETS=3"),
    "service thread": ("PRODUCERS=2", "PACKETS=3", "SERVICE"),
    "kernel without membarrier": ("PRODUCERS=2", "PACKETS=4", "NO_FENCE"),
}

INVALIDATE = "  shadow_header[SLOT(index)] = INVALID;\n"
WRITE_BODY = "    real_body[SLOT(index)] = TAG(index)\n"
WRITE_HEADER = "real_header[SLOT(first + offset)] = TAG(first + offset)\n     }"
# Without its direct check, a breach of invariant 4 has to show as harm.
NO_CHECK_OF_4 = ("assert(shadow_header[SLOT(first + offset)] == INVALID);", "")
LOST_DOORBELL = r"ringing==0\)&&rung\[next\]"
STALE_HEADER = r"shadow_header\[.*\]=="

# The assertion that must fail, and the edits.
MUTANTS = {
    "header before body": (
        r"real_body\[",
        (WRITE_BODY, ""),
        (WRITE_HEADER, WRITE_HEADER + "; real_body[SLOT(first + offset)] = TAG(first + offset)"),
    ),
    "skipped invalidation": (STALE_HEADER, (INVALIDATE, ""), NO_CHECK_OF_4),
    "invalidation after publishing": (
        STALE_HEADER,
        (INVALIDATE, ""),
        (WRITE_HEADER, WRITE_HEADER + "; shadow_header[SLOT(first + offset)] = INVALID"),
        NO_CHECK_OF_4,
    ),
    "commit after publishing": (
        "consumed<committed",
        ("committed = recorded; publish()", "publish(); committed = recorded"),
    ),
    "no process fence": (LOST_DOORBELL, ("process_fence(); ask()", "ask()")),
    "no check after the plain store": (
        LOST_DOORBELL,
        (":: contended -> ask(); ring_contended()", ":: contended"),
    ),
    "trusting the doorbell's value": (
        LOST_DOORBELL,
        ("reserved = write_index;", "reserved = mine + 1;"),
    ),
}


def search(model, system, folder, optimize):
    """Return the report of a search that ends at the first error, or has seen every state."""
    (folder / "model.pml").write_text(model)
    run_process(["spin", *(f"-D{setting}" for setting in system), "-a", "model.pml"], cwd=folder)
    run_process(["gcc", optimize, "-w", "-DSAFETY", "-DNOFAIR", "pan.c", "-o", "pan"], cwd=folder)
    return run_process(["./pan", "-n", "-w22"], cwd=folder).stdout


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_invariants_hold_in_every_interleaving(system, tmp_path):
    report = search(MODEL, SYSTEMS[system], tmp_path, "-O1")

    assert "errors: 0\n" in report
    assert not re.search("Search not completed|depth too small|out of memory", report)
    assert int(re.search(r"(\d+) states, stored", report)[1]) > 10_000


@pytest.mark.parametrize("mutant", MUTANTS)
def test_a_broken_algorithm_is_caught(mutant, tmp_path):
    assertion, *edits = MUTANTS[mutant]

    report = search(mutate(MODEL, *edits), TWO_LAPS, tmp_path, "-O0")

    assert re.search(f"assertion violated .*{assertion}", report), report


@pytest.mark.parametrize("text", ["no match", "old and old"])
def test_a_mutation_must_match_exactly_once(text):
    with pytest.raises(AssertionError, match="update the mutant"):
        mutate(text, ("old", "new"))
