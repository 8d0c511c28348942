"""multiprocessing workers that leave their queues alive. Prints how each ended."""

import multiprocessing
import signal

from rocproxy import hsa


def work(sent, stay):
    runtime = hsa.Runtime()
    queue = runtime.gpus[0].create_queue()
    for _ in range(20):
        queue.submit(hsa.barrier_and())
    sent.set()
    if stay:
        signal.pause()


if __name__ == "__main__":
    for method in ("fork", "spawn"):
        context = multiprocessing.get_context(method)
        for stay in (False, True):
            sent = context.Event()
            worker = context.Process(target=work, args=(sent, stay))
            worker.start()
            sent.wait()
            if stay:
                worker.terminate()
            worker.join()
            print(worker.exitcode)
