"""Runs at the shell: a progress bar, a Ctrl-C that loses nothing, and the reports that the options ask for."""

import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from django.core.management.base import CommandParser, OutputWrapper

from core.errors import ExitCode, Refused
from core.files import check_writable, write_file
from evals.models import Run
from evals.reports import console
from evals.reports.data import stream_runs
from evals.reports.html import html_page
from evals.reports.junit import junit_xml
from evals.reports.markdown import markdown
from evals.runs.leases import ClaimedRun
from evals.runs.worker import Watcher
from evals.scoring.alerts import worst
from tenants.models import Namespace
from tenants.scoping import within

if TYPE_CHECKING:
    from rich.progress import Progress


class ShellWatcher(Watcher):
    def __init__(self, say: Callable[[str], None]) -> None:
        self._say = say
        self._waited_for: set[int] = set()
        self._stopped = False
        self._total = 0
        self._exit = ExitStack()
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._exit.callback(signal.signal, number, signal.signal(number, self._stop))
        if sys.stderr.isatty():
            self._bar = bar = self._exit.enter_context(_progress_bar())
            self._say = lambda text: bar.console.out(text, highlight=False)
        return self

    def __exit__(self, *_: object) -> None:
        self._exit.close()

    def waiting(self, namespace: Namespace) -> None:
        if namespace.pk not in self._waited_for:
            self._waited_for.add(namespace.pk)
            self._say(
                f"{namespace.slug}: waiting for another run or an import to end, or for a cut-off run's lease to lapse."
            )

    def started(self, claim: ClaimedRun) -> None:
        slug, target = claim.run.namespace.slug, claim.snapshot.target
        if claim.resumed:
            self._say(f"{slug}: resuming run {claim.run.pk}.")
        for note in [] if isinstance(target, Refused) else target.notes:
            self._say(f"{slug}: {note}")
        self._total += claim.run.total
        if self._bar:
            self._bar.update(self._bar.task_ids[0], total=self._total)

    def advanced(self, claim: ClaimedRun, queries: int) -> None:
        if self._bar:
            self._bar.advance(self._bar.task_ids[0], queries)

    def wants_to_stop(self) -> bool:
        return self._stopped

    def _stop(self, number: int, frame: Any) -> None:
        self._stopped = True
        # A second one ends the process at once.
        signal.signal(number, signal.SIG_DFL)


def _progress_bar() -> "Progress":
    # Imported here, since most runs have no terminal.
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (TextColumn("Asking"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task("", total=None)
    return bar


def add_report_options(parser: CommandParser) -> None:
    parser.add_argument("--json", action="store_true", help="print only JSON")
    parser.add_argument("--junit", metavar="FILE", help="also write JUnit XML")
    parser.add_argument("--markdown", metavar="FILE", help="also write a summary for a pull request's comment")
    parser.add_argument("--html", metavar="FILE", help="also write one self-contained page, with before and after")


def check_report_files(options: Mapping[str, Any]) -> None:
    for name in filter(None, (options["junit"], options["markdown"], options["html"])):
        check_writable(Path(name))


def print_runs(runs: Sequence[Run], out: OutputWrapper, options: Mapping[str, Any]) -> ExitCode:
    if options["junit"]:
        write_file(Path(options["junit"]), junit_xml(runs))
    if options["markdown"]:
        write_file(Path(options["markdown"]), markdown(runs).encode())
    if options["html"]:
        write_file(Path(options["html"]), html_page(runs).encode())
    if options["json"]:
        for piece in stream_runs(runs):
            out.write(piece, ending="")
    else:
        for number, run in enumerate(runs):
            with within(run.namespace):
                out.write("\n" * bool(number) + "\n".join(console.report(run)))
    return worst(ExitCode.COULD_NOT_TELL if run.exit_code is None else run.exit_code for run in runs)
