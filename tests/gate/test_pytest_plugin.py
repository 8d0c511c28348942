"""The pytest plugin, in suites of its users' kind."""

import os
import shlex
from xml.etree import ElementTree

import pytest
from support.programs import ROOT
from support.runtimes import SYSTEM

pytest_plugins = ["pytester"]


@pytest.fixture
def suite(pytester, monkeypatch, build):
    """suite(*args) runs pytest, and gives its result and the text of each failure, by test."""
    for name in set(os.environ) - set(SYSTEM.environment()):
        monkeypatch.delenv(name)
    monkeypatch.setenv("APP", str(build(ROOT / "examples" / "round_trip.hip")))

    def run(*args):
        result = pytester.runpytest_subprocess("--junitxml=report.xml", *args)
        cases = ElementTree.parse(pytester.path / "report.xml").iterfind(".//testcase[failure]")
        return result, {case.get("name"): case.findtext("failure") for case in cases}

    return run


def test_a_suite_that_does_not_use_it_loads_nothing_heavy(pytester):
    pytester.makepyfile("""
        import sys

        def test_modules():
            assert not {"numpy", "pandas", "pyarrow", "click", "rich"} & set(sys.modules)
            assert {name for name in sys.modules if name.startswith("rocproxy.")} == {
                "rocproxy.errors", "rocproxy.lazy", "rocproxy.text",
                "rocproxy.gate", "rocproxy.gate.verdict", "rocproxy.gate.pytest_plugin",
            }
    """)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1)
    result.stdout.no_fnmatch_line("*rocproxy baselines*")


def test_a_baseline_is_missed_then_recorded_then_held_to(pytester, suite):
    pytester.makepyfile(
        test_app="""
        import os

        def test_app(rocproxy_check):
            trace = rocproxy_check(["sh", "-c", open("script").read()])
            assert (trace.packets["origin"] == "user").sum() == 40
        """
    )
    script, baseline = pytester.path / "script", pytester.path / "baselines/test_app/test_app.toml"
    script.write_text("$APP")
    accept = "pytest --rocproxy-sim --rocproxy-update test_app.py::test_app"
    _, failures = suite("--rocproxy-sim")
    assert failures == {"test_app": f"There is no baseline {baseline}. To record it:\n  {accept}"}

    result, _ = suite(*shlex.split(accept)[1:])
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines([f"Recorded {baseline} for *eager*"])
    recorded = baseline.read_text()
    suite("--rocproxy-sim")[0].assert_outcomes(passed=1)

    script.write_text("$APP; $APP")
    failure = suite("--rocproxy-sim")[1]["test_app"]
    assert failure.startswith("Changed: ")
    assert "+20 launches of mix(unsigned int*, unsigned int), at round_trip" in failure
    assert failure.endswith(f"To accept the change:\n  {accept}")
    script.write_text("true")
    failure = suite()[1]["test_app"]
    assert failure.startswith("Cannot judge ")
    assert "add --rocproxy-sim." in failure
    assert baseline.read_text() == recorded


def test_a_trace_is_simulated_only_on_request(pytester, suite):
    pytester.makepyfile("""
        import os, pytest, rocproxy

        def test_default(rocproxy_trace):
            assert not rocproxy_trace(["true"], check=False).simulated

        def test_keyword(rocproxy_trace):
            trace = rocproxy_trace([os.environ["APP"]], sim=True)
            assert (trace.packets["origin"] == "user").sum() == 40

        @pytest.mark.parametrize("rocproxy_sim", [rocproxy.Simulator(gpus=2)])
        def test_fixture(rocproxy_trace):
            assert rocproxy_trace([os.environ["APP"]]).processes["gpus"].tolist() == [2]
    """)
    suite()[0].assert_outcomes(passed=3)
    pytester.makeini("[pytest]\nrocproxy_sim = true")
    pytester.makepyfile("def test_ini(rocproxy_sim): assert rocproxy_sim is True")
    suite()[0].assert_outcomes(passed=1)


def test_failures_are_sentences_and_a_failed_update_writes_nothing(pytester, suite):
    pytester.makepyfile("""
        import os

        def test_empty(rocproxy_trace): rocproxy_trace(["true"])
        def test_absent(rocproxy_trace): rocproxy_trace(["./absent"])
        def test_failed(rocproxy_check): rocproxy_check(["sh", "-c", "$APP; exit 4"], sim=True)
        def test_range(rocproxy_check):
            rocproxy_check([os.environ["APP"]], sim=True, range="step")
    """)
    result, failures = suite("--rocproxy-update")
    result.assert_outcomes(failed=4)
    assert failures["test_empty"].splitlines()[:2] == [
        "The program sent nothing to a GPU.",
        "On a machine with no GPU, add --rocproxy-sim.",
    ]
    assert failures["test_failed"].startswith("The program failed, with exit status 4.")
    assert "./absent" in failures["test_absent"]
    assert "step" in failures["test_range"]
    assert not [text for text in failures.values() if ".py:" in text or "exception" in text]
    result.stdout.fnmatch_lines(["No baseline was written."])
    assert not list(pytester.path.rglob("*.toml"))


def test_each_check_has_its_own_baseline_beside_the_test(pytester, suite):
    pytester.makepyfile(
        test_app="""
        import pytest

        class TestSteps:
            @pytest.mark.parametrize("case", range(3), ids=["../a", "..:a", "a" * 99])
            def test_case(self, rocproxy_check, case): rocproxy_check(["true"], name="warm")

        def test_twice(rocproxy_check):
            with pytest.raises(pytest.fail.Exception, match="no baseline"):
                rocproxy_check(["true"])
            rocproxy_check(["true"])
        """
    )
    _, failures = suite()
    assert failures.pop("test_twice").endswith("Give each its own name=.")
    start = f"There is no baseline {pytester.path}/baselines/test_app/TestSteps.test_case["
    ends = {text.removeprefix(start).partition(".toml")[0] for text in failures.values()}
    assert sorted(end[:-9] for end in ends) == [".._a].warm", ".._a].warm", "a" * 80]


def test_the_fixtures_accept_steps_that_are_whole(pytester, suite, build, monkeypatch):
    monkeypatch.setenv("APP", str(build("numbered_steps")))
    pytester.makepyfile("""
        import os

        PAUSING = [os.environ["APP"], "pause"]

        def test_check(rocproxy_check):
            rocproxy_check(PAUSING, range="step", steps="4:")

        def test_whole(rocproxy_trace):
            assert len(rocproxy_trace(PAUSING, range="step", steps="4:6").copies) == 2

        def test_in_part(rocproxy_trace):
            rocproxy_trace(PAUSING, range="step", steps="7:9")
    """)
    result, failures = suite("--rocproxy-sim", "--rocproxy-update")
    assert [*failures] == ["test_in_part"]
    result.stdout.fnmatch_lines(['*Counted: steps 4:8 of "step".'])
