"""`ingest`: store manuals, and bring them into search."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.errors import Refused
from core.text import counted
from knowledge.documents.ingestion import ingest_paths
from knowledge.management.progress import FileProgress
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Store PDF, Word, HTML, Markdown, text or pre-chunked JSON Lines files, and bring them into search."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file, or a folder of them")
        parser.add_argument("--doc-id", default="", help="the document that one file is; by default, the file's name")
        parser.add_argument(
            "--separate", action="store_true", help="search a file even if it looks like another document's new edition"
        )

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        progress = FileProgress(self.note)
        refused = 0
        try:
            for outcome in ingest_paths(
                namespace=namespace,
                paths=options["paths"],
                doc_id=options["doc_id"],
                separate=options["separate"],
                actor=self.actor,
                progress=progress,
            ):
                progress.clear()
                (self.stderr if outcome.is_refused else self.stdout).write(str(outcome))
                refused += outcome.is_refused
        finally:
            progress.clear()
        if refused:
            raise Refused(f"Refused {counted(refused, 'file')}.")
