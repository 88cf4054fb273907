"""`export_comparison`: write a stored comparison as files."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.errors import Refused
from core.files import check_writable, write_file
from evidence import comparisons, recordings
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Write the files that compare_runs reads: the cases, and a pair of runs for each repeat."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("comparison", type=int, help="its number")
        parser.add_argument("folder", type=Path, help="a new or empty one")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        comparison, folder = comparisons.comparison_numbered(options["comparison"]), options["folder"]
        check_writable(folder / "cases.json")
        if any(folder.iterdir()):
            raise Refused(f"{folder} is not empty, and its files could be taken for repeats. Name a new folder.")
        files = recordings.export(comparison=comparison, actor=self.actor)
        try:
            for name, data in files.items():
                write_file(folder / name, data)
        except Refused:
            # Some of the repeats could be taken for all of them.
            for name in files:
                (folder / name).unlink(missing_ok=True)
            raise
        self.stdout.write(f"Wrote {', '.join(files)} to {folder}. They hold source text: keep them private.")
