"""`export_queries`: write a namespace's queries to a file."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.database import in_pages
from core.files import replacing
from core.text import counted
from evals.models import Query
from evals.queries.exports import export_in_pieces
from evals.queries.formats import FORMATS, format_of
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Write the queries of every status to a file that import_queries reads back."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path, help=f"its extension gives the format: {', '.join(FORMATS)}")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        path = options["file"]
        pieces = export_in_pieces(format=format_of(path.name), queries=in_pages(Query.objects.all()))
        with replacing(path) as draft, draft.open("wb") as file:
            file.writelines(pieces)
        self.stdout.write(f"Wrote {counted(Query.objects.count(), 'query', 'queries')} to {path}.")
