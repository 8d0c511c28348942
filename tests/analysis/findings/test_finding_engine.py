"""Every rule is judged in the same way, whichever table it reads."""

from pathlib import Path

import pytest
from shmem.pes import element, job

import rocproxy
from rocproxy.analysis.findings import examine as engine
from rocproxy.analysis.findings.finding import Finding
from rocproxy.analysis.findings.rule import Rule
from rocproxy.analysis.shmem import summarize_shmem
from rocproxy.trace.files.listing import Part

IMPORTED = Path(__file__).parents[2] / "formats/data/layers_kernel_trace.csv"
SHMEM_RULES = ["tiny_puts", "quiet_after_each_put", "hot_pe"]


@pytest.fixture(scope="module")
def wasteful(tmp_path_factory):
    """Three PEs send tiny puts to PE 0, each followed by a quiet."""
    program = [element("put_nbi", 0, 8), element("quiet")] * 1000
    return job(tmp_path_factory.mktemp("job"), [], program, program, program)


@pytest.mark.parametrize(
    "names_of_findings",
    [
        lambda trace: engine.findings(trace)["finding"].tolist(),
        lambda trace: [one.name for one in summarize_shmem(trace).findings],
    ],
    ids=["findings", "summarize_shmem"],
)
def test_rules_of_one_table_share_one_reading_of_it(wasteful, monkeypatch, names_of_findings):
    read, columns = [], Part.columns

    def noting_columns(part, schema):
        read.append(part.path)
        return columns(part, schema)

    monkeypatch.setattr(Part, "columns", noting_columns)
    assert sorted(names_of_findings(wasteful)) == sorted(SHMEM_RULES)
    assert [read.count(part.path) for part in wasteful.parts("shmem")] == [1, 1, 1]


def test_a_rule_about_another_table_needs_only_a_place_in_the_list(wasteful, monkeypatch):
    def count_processes(trace):
        return len(trace.processes)

    def judge(evidence):
        texts = dict.fromkeys(["name", "title", "evidence", "unit", "advice"], "processes")
        yield Finding(size=evidence.counted(count_processes), **texts)

    rules = [
        Rule(name="processes", judge=judge),
        Rule(name="slow", judge=judge, needs=["gpu_times"]),
    ]
    monkeypatch.setattr(engine, "RULES", rules)
    found = engine.examine(wasteful)
    assert found.findings[["finding", "size"]].to_numpy().tolist() == [["processes", 4]]
    assert found.not_judged.to_numpy().tolist() == [["slow", "judging needs --timing"]]


def test_a_source_without_a_table_cannot_answer_its_rules(tmp_path):
    found = engine.examine(rocproxy.import_trace(IMPORTED, tmp_path / "trace"))
    assert found.not_judged.tail(3).to_numpy().tolist() == [
        [name, "the source lacks rocSHMEM commands"] for name in SHMEM_RULES
    ]
