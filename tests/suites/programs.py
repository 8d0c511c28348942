"""How each kind of test program lists its cases, is told which to run, and reports on them."""

import ast
import csv
import gzip
import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from suites.running import Outcome, Program


@dataclass
class GoogleTest(Program):
    options: tuple[str, ...] = ()

    def cases(self) -> list[str]:
        cases, fixture = [], None
        listing = self.output(*self.options, "--gtest_list_tests")
        for line in listing.splitlines():
            name = line.partition("  #")[0]
            if re.fullmatch(r"\S+\.", name):
                fixture = name
            elif fixture and re.fullmatch(r"  \S+", name) and "DISABLED_" not in fixture + name:
                cases.append(fixture + name.strip())
        return cases

    def arguments(self, cases: list[str]) -> list[str]:
        return [*self.options, "--gtest_color=no", f"--gtest_filter={':'.join(cases)}"]

    def ends_start_up(self, line: str) -> bool:
        return "[ RUN      ]" in line

    def outcome(self, case: str, line: str) -> Outcome | None:
        words = {"OK": Outcome.PASSED, "FAILED": Outcome.FAILED, "SKIPPED": Outcome.SKIPPED}
        found = re.search(rf"\[ +(OK|FAILED|SKIPPED) +\] {re.escape(case)}([ ,]|$)", line)
        return words[found[1]] if found else None


@dataclass
class PiglitTest(Program):
    """Each of piglit's tests is a process of its own."""

    name: str = ""
    files: list[str] = field(default_factory=list)

    def cases(self) -> list[str]:
        return [self.name]

    def arguments(self, cases: list[str]) -> list[str]:
        return self.files

    def group(self, case: str) -> str:
        return case

    def outcome(self, case: str, line: str) -> Outcome | None:
        words = {"pass": Outcome.PASSED, "skip": Outcome.SKIPPED}
        found = re.match(r'PIGLIT: \{"result": "(\w+)"', line)
        return words.get(found[1], Outcome.FAILED) if found else None


def piglit_tests(root: Path, variables: dict[str, str]) -> list[Program]:
    """Return the tests of piglit's OpenCL profile."""
    tests: list[Program] = []
    with gzip.open(root / "tests" / "cl.xml.gz") as profile:
        for test in ElementTree.parse(profile).getroot():
            value = ast.literal_eval(test[0].attrib["value"])
            program, *files = value if isinstance(value, list) else ["cl-program-tester", value]
            name = test.attrib["name"]
            tests.append(PiglitTest(root / "bin" / program, variables, root, name, files))
    return tests


class BackendOps(Program):
    """llama.cpp's comparison of each operation on the GPU with the same on the CPU."""

    def cases(self) -> list[str]:
        rows = csv.DictReader(self.output("support", "-b", "ROCm0", "--output", "csv").splitlines())
        names = (f"{row['op_name']}({row['op_params']})" for row in rows if row["supported"] == "1")
        return list(dict.fromkeys(names))

    def arguments(self, cases: list[str]) -> list[str]:
        return ["test", "-b", "ROCm0", "-o", ",".join(cases)]

    def group(self, case: str) -> str:
        return case.partition("(")[0]

    def ends_start_up(self, line: str) -> bool:
        return "Device memory" in line

    def outcome(self, case: str, line: str) -> Outcome | None:
        _, found, verdict = line.partition(f"  {case}: ")
        if not found:
            return None
        if "not supported" in verdict:
            return Outcome.SKIPPED
        return Outcome.PASSED if "OK" in verdict else Outcome.FAILED
