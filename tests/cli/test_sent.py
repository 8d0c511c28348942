"""The summaries say what was sent, and beside it what was recorded if that is less."""

import errno
import json

from capture.spools import BOOT, Recording, numbered
from rocproxy.cli.views.closing import show_closing

import rocproxy
from rocproxy.analysis.summary import summarize


def record(folder, recorded, lost=0, paused=0, ends=True, **launch):
    recording = Recording(folder, **launch)
    process = recording.process()
    process.queue()
    process.submit(numbered(recorded))
    process.lose(lost, errno.ENOSPC)
    process.states[1]["unrecorded"][0] = paused
    process.next_index[1] += paused
    if ends:
        process.exit()
    return recording.finish().path


def closing(path, capsys):
    show_closing(path, quiet=False, as_json=False)
    return capsys.readouterr().err


def test_every_summary_counts_lost_and_paused_packets_as_sent(tmp_path, run_cli, capsys):
    path = record(tmp_path, 5, lost=1200, paused=30)
    line = "Sent: 1,235 packets, 5 recorded on 1 queue: 5 dispatch."
    assert line in closing(path, capsys)
    assert line in run_cli("summary", path).stdout
    facts = json.loads(run_cli("summary", "--json", path).stdout)
    assert (facts["sent"], facts["recorded"], facts["packets"]) == (1235, 5, 5)


def test_packets_that_were_all_lost_were_still_sent(tmp_path, capsys):
    assert "Sent: 7 packets, 0 recorded." in closing(record(tmp_path, 0, lost=7), capsys)


def test_packets_that_keep_last_dropped_were_sent(tmp_path):
    summary = summarize(rocproxy.load(record(tmp_path, 9, features={"keep_last": 4})))
    assert (summary.sent, summary.packets) == (9, 4)


def test_a_process_that_lives_on_may_have_sent_more(tmp_path, capsys):
    path = record(tmp_path, 5, ends=False)
    assert "Sent: at least 5 packets on 1 queue" in closing(path, capsys)
    assert summarize(rocproxy.load(path)).sent is None


def test_a_time_window_cannot_tell_whether_lost_packets_were_in_it(tmp_path):
    for name, lost, sent in (("whole", 0, 2), ("lossy", 3, None)):
        (tmp_path / name).mkdir()
        path = record(tmp_path / name, 5, lost=lost)
        summary = summarize(rocproxy.load(path, window=(BOOT + 3, None)))
        assert (summary.sent, summary.packets) == (sent, 2)
