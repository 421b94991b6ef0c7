import threading

from runfall.worker import Worker


def test_a_wake_ends_one_wait_even_if_it_came_first():
    worker = Worker("test", lambda: None)
    worker.wake()
    assert worker.is_woken
    assert [worker.wait(), worker.wait(0)] == [True, False]


def test_a_sleep_leaves_a_wake_for_the_next_wait():
    worker = Worker("test", lambda: None)
    worker.wake()
    assert worker.sleep(0)
    assert worker.wait(0)


def test_stopping_ends_every_wait_and_sleep_and_joins_the_thread():
    seen = []

    def run():
        seen.extend([worker.wait(), worker.wait(), worker.sleep(3600), threading.current_thread().name])

    worker = Worker("test", run)
    with worker:
        assert worker.is_alive
    assert seen == [True, True, False, "runfall-test"]
    assert not worker.is_alive


def test_stopping_with_a_timeout_leaves_a_stuck_thread_behind():
    release = threading.Event()
    worker = Worker("test", release.wait)
    worker.start()
    worker.stop(0)
    assert worker.is_alive
    release.set()
