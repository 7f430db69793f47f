import threading

import pytest

from noisesweep._utils.locks import lock_file


def test_second_thread_waits_for_the_lock(tmp_path):
    def acquire_lock():
        with lock_file(tmp_path / "lock"):
            order.append("second")

    order = []
    with lock_file(tmp_path / "lock"):
        (thread := threading.Thread(target=acquire_lock)).start()
        thread.join(0.2)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_uncreatable_lock_raises_os_error(tmp_path):
    with pytest.raises(OSError, match="unable to open"), lock_file(tmp_path / "missing/lock"):
        pass
