"""Counts are exact, however the trace is cut into parts."""

from capture.spools import Recording, dispatch, numbered, packets

from rocproxy.analysis.summary import summarize


def test_counts_add_up_over_parts_and_ranks(tmp_path):
    recording = Recording(tmp_path)
    for rank, count in enumerate([200_000, 5, 0]):
        process = recording.process(100 + rank, variables=[f"RANK={rank}"])
        process.kernel(0x1000, "step")
        if count:
            process.queue(1)
            process.queue(2)
            process.submit(numbered(count))
        process.exit()
    progress = []
    summary = summarize(recording.finish(), progress.append)
    assert len(progress) > 2
    assert progress[-1] == summary.packets == 200_005
    assert summary.kinds.to_numpy().tolist() == [["dispatch", 200_005]]
    assert summary.kernels.to_numpy().tolist() == [["step", "user", 200_005, 2]]
    assert summary.queues["packets"].tolist() == [200_000, 0, 5, 0]
    assert summary.ranks.to_numpy().tolist() == [
        [0, 2, 200_000, 200_000, 0],
        [1, 2, 5, 5, 0],
        [2, 0, 0, 0, 0],
    ]


def test_what_cannot_be_named_is_still_counted(tmp_path):
    recording = Recording(tmp_path)
    process = recording.process()
    process.queue()
    vendor, unknown = bytes([0, 0, 200]) + bytes(61), bytes([9, 0x15]) + bytes(62)
    process.submit(packets(dispatch(0xDEAD00), vendor, vendor, unknown))
    process.exit()
    summary = summarize(recording.finish())
    assert summary.kernels["dispatches"].tolist() == [1]
    assert summary.kernels["kernel"].isna().all()
    assert summary.unknown_formats.to_numpy().tolist() == [
        ["vendor format 200", 2],
        ["packet type 9", 1],
    ]
