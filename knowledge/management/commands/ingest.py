"""`ingest`: store manuals, and bring them into search."""

import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from core.errors import Refused
from core.text import counted
from knowledge.documents.ingestion import ingest_paths
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Store PDF, Word, HTML, Markdown, text or pre-chunked JSON Lines files, and bring them into search."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file, or a folder of them")
        parser.add_argument("--doc-id", default="", help="the document that one file is; by default, the file's name")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(),
        )
        bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        task = bar.add_task("")

        def progress(label: str, done: int, total: int) -> None:
            bar.update(task, description=label, completed=done, total=total or 1)
            if sys.stderr.isatty():
                bar.start()
            elif 0 < done < total:
                self.note(f"{label}: embedded {done} of {total} chunks")

        refused = 0
        try:
            for outcome in ingest_paths(
                namespace=namespace,
                paths=options["paths"],
                doc_id=options["doc_id"],
                actor=self.actor,
                progress=progress,
            ):
                bar.live.stop()
                (self.stderr if outcome.is_refused else self.stdout).write(str(outcome))
                refused += outcome.is_refused
        finally:
            bar.live.stop()
        if refused:
            raise Refused(f"Refused {counted(refused, 'file')}.")
