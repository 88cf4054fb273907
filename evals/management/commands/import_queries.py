"""`import_queries`: bring a file's queries into a namespace."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.parsing import MAX_BYTES
from evals.domain.spec import Status
from evals.queries.formats import FORMAT_LABELS
from evals.queries.imports import import_file
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Create or update queries from a file. If any row is wrong, nothing is imported."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path, help=f"{FORMAT_LABELS}, up to {MAX_BYTES // 2**20} MB")
        parser.add_argument(
            "--status",
            type=str.lower,
            choices=[status.value for status in Status],
            default=Status.GOLDEN.value,
            help="for new rows that name no status (default: golden)",
        )
        parser.add_argument("--dry-run", action="store_true", help="say what would happen, and save nothing")
        parser.add_argument(
            "--remove-checks", action="store_true", help="also import the rows that leave a query with fewer checks"
        )

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        report = import_file(
            namespace=namespace,
            path=options["file"],
            actor=self.actor,
            status=Status(options["status"]),
            dry_run=options["dry_run"],
            remove_checks=options["remove_checks"],
        )
        self.stdout.write("\n".join(report.lines()))
