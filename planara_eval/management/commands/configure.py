"""`configure`: sets namespaces up from a file."""

import os
from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from planara_eval.configuration import configure
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = "Create or update namespaces, with their targets and queries, from YAML or JSON. Safe to repeat."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument(
            "--remove-checks", action="store_true", help="also import the rows that leave a query with fewer checks"
        )

    def handle(self, **options: Any) -> None:
        lines = configure(
            path=options["file"], actor=self.actor, environ=os.environ, remove_checks=options["remove_checks"]
        )
        self.stdout.write("\n".join(lines))
