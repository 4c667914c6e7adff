import signal
import threading
import time

import pytest

from pathtracer.compute.native import threads


def test_all_threads_run_at_once():
    together, names = threading.Barrier(5, timeout=60), set()
    threads.run(lambda: (together.wait(), names.add(threading.get_ident())), 5, stop=together.abort)
    assert len(names) == 5


@pytest.mark.parametrize("receiver", [threading.main_thread, threading.current_thread])
def test_ctrl_c_stops_the_work_and_waits_for_it_whichever_thread_receives_it(receiver):
    stopped, ended = threading.Event(), []

    def work():
        time.sleep(0.1)  # By now the caller is waiting.
        signal.pthread_kill(receiver().ident, signal.SIGINT)
        ended.append(stopped.wait(60))

    with pytest.raises(KeyboardInterrupt):
        threads.run(work, 1, stop=stopped.set)
    assert ended == [True]
