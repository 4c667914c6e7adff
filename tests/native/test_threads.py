import os
import signal
import threading

import pytest

from pathtracer.native import threads


def test_all_threads_run_at_once():
    together, names = threading.Barrier(5, timeout=60), set()
    threads.run(lambda: (together.wait(), names.add(threading.get_ident())), 5, stop=together.abort)
    assert len(names) == 5


def test_ctrl_c_stops_the_work_and_waits_for_it():
    stopped, ended = threading.Event(), []

    def work():
        os.kill(os.getpid(), signal.SIGINT)
        ended.append(stopped.wait(60))

    with pytest.raises(KeyboardInterrupt):
        threads.run(work, 1, stop=stopped.set)
    assert ended == [True]
