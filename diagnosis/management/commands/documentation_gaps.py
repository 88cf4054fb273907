"""`documentation_gaps`: what people ask and the manuals don't say."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.files import write_file
from core.text import counted
from diagnosis import shell
from diagnosis.diagnoses import diagnose_run
from diagnosis.gaps import as_csv, gaps
from evals.models import Run
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Diagnose the latest run, and list what its queries need and the manuals lack."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--csv", type=Path, metavar="FILE", help="write the list to this file")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        diagnose_run(namespace=namespace, run=Run.latest(), actor=self.actor)
        found = gaps()
        if path := options["csv"]:
            write_file(path, as_csv(found))
            self.stdout.write(f"Wrote {counted(len(found), 'gap')} to {path}.")
        else:
            self.stdout.write("\n".join(shell.gap_lines(found)))
