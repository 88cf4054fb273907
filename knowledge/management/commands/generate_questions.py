"""`generate_questions`: index what a technician might ask of each chunk."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Any

from django.core.management.base import CommandParser
from rich.console import Console
from rich.progress import Progress

from core.errors import Refused
from core.text import counted, one_line
from knowledge.models import Chunk
from knowledge.questions import QuestionCounts, Sifted, generate_questions
from tenants.commands import NamespaceCommand
from tenants.models import Namespace

TO_GO_ON = "What was saved is kept. Run it again, without --force, to go on."


class Command(NamespaceCommand):
    help = "Have the chat model write 3 to 5 technician's questions for each chunk, and index them beside it."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--doc-id", default="", metavar="ID", help="only this document")
        parser.add_argument("--dry-run", action="store_true", help="print the questions; store and embed nothing")
        parser.add_argument("--force", action="store_true", help="replace the questions that chunks already have")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        console, dry_run = Console(stderr=True), options["dry_run"]
        is_quiet = dry_run or not console.is_terminal
        with Progress(console=console, transient=True, disable=is_quiet) as bar, self._interruptible() as stop:
            task = bar.add_task("Writing questions", total=None)

            def on_chunk(chunk: Chunk, sifted: Sifted, counts: QuestionCounts) -> None:
                bar.update(task, completed=counts.done + counts.failed, total=counts.total)
                if dry_run:
                    self._show(chunk, sifted)

            counts = generate_questions(
                namespace=namespace,
                doc_id=options["doc_id"],
                force=options["force"],
                dry_run=dry_run,
                on_chunk=on_chunk,
                should_stop=stop.is_set,
            )
        self.stdout.write(
            f"{namespace.slug}: {counted(counts.kept, 'question')} for {counted(counts.done, 'chunk')}; "
            f"{counts.dropped} dropped."
        )
        if counts.skipped:
            self.stdout.write(f"Skipped {counted(counts.skipped, 'chunk')} done earlier; --force does them again.")
        if dry_run:
            self.stdout.write("This was a dry run: nothing was stored or embedded.")
        elif counts.kept:
            self.note(
                f"A worker will measure whether they help. Or: planara-eval calibrate --namespace {namespace.slug}"
            )
        if trouble := "Stopped." if counts.done + counts.failed < counts.total else counts.failure:
            raise Refused(trouble if dry_run else f"{trouble} {TO_GO_ON}")

    @contextmanager
    def _interruptible(self) -> Iterator[Event]:
        """A KeyboardInterrupt would leave the event loop's thread waiting for this one."""
        stop = Event()

        def on_interrupt(*_: object) -> None:
            stop.set()
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            self.note("Stopping once the open calls are saved. Press Ctrl-C again to stop now.")

        before = signal.signal(signal.SIGINT, on_interrupt)
        try:
            yield stop
        finally:
            signal.signal(signal.SIGINT, before)

    def _show(self, chunk: Chunk, sifted: Sifted) -> None:
        lines = [one_line(f"{chunk.chunk_id}: {chunk.title}", 400)]
        lines += [f"  {one_line(f'{chunk.chunk_id}_q{at} {text}', 600)}" for at, text in enumerate(sifted.kept)]
        lines += [f"  dropped ({reason}): {one_line(text)}" for text, reason in sifted.dropped]
        self.stdout.write("\n".join(lines))
