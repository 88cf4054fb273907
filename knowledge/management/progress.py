"""Shows how far a file has been read and embedded: as a bar on a terminal, and otherwise as a line now and then."""

import sys
import time
from collections.abc import Callable

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from knowledge.documents.store import Stage

LINE_EVERY_S = 10.0


class FileProgress:
    def __init__(self, note: Callable[[str], object]) -> None:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
        console = Console(stderr=True)
        self._bar = Progress(*columns, TimeRemainingColumn(), console=console, transient=True, redirect_stdout=False)
        self._task = self._bar.add_task("")
        self._note = note
        self._next_line = time.monotonic() + LINE_EVERY_S

    def __call__(self, label: str, stage: Stage, done: int, total: int) -> None:
        self._bar.update(self._task, description=f"{label}: {stage}", completed=done, total=total or 1)
        if sys.stderr.isatty():
            self._bar.start()
        elif 0 < done < total and stage == "embedding":
            self._note(f"{label}: embedded {done} of {total} chunks")
        elif 0 < done < total and time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + LINE_EVERY_S
            self._note(f"{label}: read {done} of {total} pages")

    def clear(self) -> None:
        self._bar.live.stop()
