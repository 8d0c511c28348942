"""A queue that the program serves itself."""


def test_a_soft_queue_is_left_alone_and_reported(run_traced):
    run = run_traced("soft_queue")

    assert run.stdout == "doorbell 2, header 0x103, read 2\n"
    counts = run.trace.queues[["proxied", "submitted", "recorded"]]
    assert counts.to_numpy().tolist() == [[False, 3, 0], [True, 5, 5]]
    (problem,) = run.trace.problems
    assert "it is a soft queue" in problem.message
