"""A line in a terminal or a notebook that appears during long work, and leaves no trace."""

import shutil
import sys
import time
from typing import Any

QUIET_SECONDS = 0.5


def _in_notebook() -> bool:
    # A kernel has imported IPython already, so other users never pay for that.
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class ProgressLine:
    def __init__(self, message: str) -> None:
        self.message: str | None = None
        self._idle = message
        self._started = time.monotonic()
        self._shown = ""
        self._cell: Any = None

    def draw(self) -> None:
        waited = time.monotonic() - self._started
        if waited >= QUIET_SECONDS:
            self._show(f"onnxmend [{waited:3.0f} s] {self.message or self._idle}")

    def clear(self) -> None:
        self._show("")

    def _show(self, text: str) -> None:
        # A message may quote names from the model.
        text = "".join(character if character.isprintable() else "?" for character in text)
        if text == self._shown:
            return
        if _in_notebook():
            bundle = {"text/plain": text}
            if self._cell:
                self._cell.update(bundle, raw=True)
            else:
                display = sys.modules["IPython"].display.display
                self._cell = display(bundle, raw=True, display_id=True)
        elif sys.stderr and sys.stderr.isatty():
            # A line that wraps cannot be erased.
            room = shutil.get_terminal_size().columns - 1
            sys.stderr.write(f"\r{' ' * min(len(self._shown), room)}\r{text[:room]}")
            sys.stderr.flush()
        self._shown = text
