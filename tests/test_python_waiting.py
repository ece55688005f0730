"""What a Python user sees of a long job, and how it is stopped."""

import os
import pty
import signal
import subprocess
import sys
import types

import onnxmend
import pytest

from helpers import ENDLESS, ROOT, parse

INTERRUPTED = """
import os, signal, sys, onnxmend
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    onnxmend.verify(sys.argv[1], timeout=3000, isolate=sys.argv[2] == "True")
except KeyboardInterrupt:
    print("stopped", flush=True)
    import threading
    for thread in threading.enumerate():
        if thread.name == "onnxmend" and sys.argv[2] == "True":
            thread.join()
    os._exit(0)
"""


@pytest.mark.parametrize("isolate", [True, False])
def test_progress_shows_in_a_terminal_and_ctrl_c_ends_the_job(save, isolate):
    leader, follower = pty.openpty()
    command = [sys.executable, "-c", INTERRUPTED, save(ENDLESS), str(isolate)]
    env = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=follower) as process:
        os.close(follower)
        try:
            shown = b""
            while (b"running the model" if isolate else b"working") not in shown:
                shown += os.read(leader, 1024)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == b"stopped\n"
        finally:
            process.kill()
            os.close(leader)


@pytest.mark.parametrize("progress", [None, False])
def test_progress_shows_in_a_notebook_and_is_cleared(monkeypatch, progress):
    shown = []

    def display(bundle, **_):
        shown.append(bundle["text/plain"])
        return types.SimpleNamespace(update=display)

    kernel = types.SimpleNamespace(
        get_ipython=lambda: types.SimpleNamespace(kernel=True),
        display=types.SimpleNamespace(display=display),
    )
    monkeypatch.setitem(sys.modules, "IPython", kernel)
    assert onnxmend.verify(parse(ENDLESS), timeout=1, progress=progress).runs is False
    assert (shown[0][:8], shown[-1]) == ("onnxmend", "") if progress is None else not shown
