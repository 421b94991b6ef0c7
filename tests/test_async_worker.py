import asyncio
import threading
from queue import SimpleQueue

from runfall.async_worker import AsyncWorker


def test_a_coroutine_takes_work_from_other_threads_and_may_await_in_its_cleanup():
    seen = SimpleQueue()

    async def note(word):
        await asyncio.sleep(0)
        seen.put((word, threading.current_thread().name))

    async def main():
        try:
            await asyncio.Event().wait()
        finally:
            await note("cleaned up")

    worker = AsyncWorker("test", main)
    assert not worker.submit(note("too early"))
    worker.start()
    assert worker.submit(note("submitted"))
    assert seen.get(timeout=30) == ("submitted", "runfall-test")
    worker.stop()
    assert seen.get_nowait() == ("cleaned up", "runfall-test")
    assert not worker.submit(note("too late"))
