"""What other tools put round the lines of a log changes nothing that is read from it."""

import json
import textwrap

import pytest
from support.hip_log import Log, imported

import rocproxy
from rocproxy.formats.hip_log import reader
from rocproxy.formats.import_.reading import Reading

NAMES = ["scale(float*)", "void gather<float, unsigned long>(float*, unsigned long const*)"]
LINES = Log().launch(NAMES[0], 0).launch(NAMES[1], 1).text.splitlines()
TIME = "2026-01-02T03:04:05.1234567Z"


def docker(piece):
    return json.dumps({"log": piece, "stream": "stderr", "time": TIME})


def folded(line, width):
    return "\n".join(line[at : at + width] for at in range(0, len(line), width))


WRAPPERS = {
    "docker": lambda _, line: docker(line[:90]) + "\n" + docker(line[90:] + "\r\n"),
    "journald": lambda _, line: json.dumps({"MESSAGE": list(line.encode())}),
    "notebook": lambda _, line: f"      {json.dumps(line + chr(10))},",
    "kubernetes": lambda _, line: f"{TIME} stderr P {line[:90]}\n{TIME} stderr F {line[90:]}",
    "compose": lambda _, line: f"\x1b[36mworker-1  | \x1b[0m{line}",
    "actions": lambda _, line: f"{TIME} {line}",
    "colour": lambda _, line: f"\x1b[31m{line}\x1b[0m\x1b[K\r",
    "grep": lambda n, line: f"{n + 40}:{line}",
    "grep_files": lambda n, line: f"run/hip.log:{n + 40}:{line}",
    "numbered": lambda n, line: f"{n + 40}: {line}",
    "ctest": lambda _, line: f"12: {line}",
    "terminal": lambda _, line: folded(line, 80),
    "wide_terminal": lambda _, line: folded(line, 200),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_wrapped_lines_give_the_same_packets_and_no_rank(tmp_path, wrapper):
    path, reading = tmp_path / "hip.log", Reading(lambda _: None)
    path.write_text("".join(WRAPPERS[wrapper](n, line) + "\n" for n, line in enumerate(LINES)))
    [process] = reader.read([path], reading)
    assert (reading.flaws(), process.packets["kernel"].tolist()) == ([], NAMES)
    assert (process.pid, process.rank) == (7, None)


@pytest.mark.parametrize("tag", ["{}: ", TIME + " [default{}]:", "[prterun-a-5@1,{}]<stderr>: "])
def test_a_launchers_tags_give_ranks(tmp_path, tag):
    text = "".join(f"{tag.format(rank)}{line}\n" for line in LINES for rank in (1, 0))
    assert imported(tmp_path, text).packets.groupby("rank").size().to_dict() == {0: 2, 1: 2}


def test_containers_whose_processes_have_one_pid_stay_apart(tmp_path):
    trace = imported(tmp_path, "".join(f"{name}  | {line}\n" for line in LINES for name in "ab"))
    assert (trace.problems, trace.packets.groupby("process").size().tolist()) == ([], [2, 2])


def test_lines_that_were_wrapped_between_words_are_refused(tmp_path):
    text = "".join(textwrap.fill(line, 150) + "\n" for line in LINES)
    with pytest.raises(rocproxy.SourceError, match="line 2: the line was wrapped"):
        imported(tmp_path, text)


def test_output_after_the_longest_line_is_not_taken_for_its_rest(tmp_path):
    log = Log()
    for _ in range(3):
        log.say(f"ShaderName : {NAMES[1]}").text += "step done\n"
    assert imported(tmp_path, log.text).packets["kernel"].tolist() == [NAMES[1]] * 3
