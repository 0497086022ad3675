import threading

from sandbox_core.session.clients.threads import MAX_WAITING, in_thread
from tests.support.world import eventually


def test_no_work_waits_for_other_work_and_few_threads_stay():
    together, used = threading.Barrier(11), set()

    def work():
        used.add(threading.current_thread())
        together.wait(20)

    for _ in range(2):
        for _ in range(10):
            in_thread("work", work)
        together.wait(20)
        eventually(lambda: sum(thread.is_alive() for thread in used) <= MAX_WAITING)
    assert len(used) >= 10
