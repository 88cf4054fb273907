"""`import_cases`: read evidence cases from a file into a suite."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.parsing import read_file
from evidence import suites
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Create or update a suite's evidence cases, from the file that compare_runs takes as CASES."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--suite", required=True, metavar="NAME", help="created if it is new")
        parser.add_argument("--held-out", action="store_true", help="hold out the cases that name no split")
        parser.add_argument("file", type=Path, help="JSON or YAML")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        path = options["file"]
        summary = suites.import_cases(
            namespace=namespace,
            name=options["suite"],
            data=read_file(path),
            filename=path.name,
            hold_out=options["held_out"],
            actor=self.actor,
        )
        self.stdout.write(summary)
