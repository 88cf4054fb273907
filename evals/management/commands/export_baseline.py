"""`export_baseline`: a baseline as JSON."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.errors import Refused
from core.files import write_file
from evals.baseline_files import baseline_text
from evals.models import Baseline
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Write the current baseline, or an earlier one, as JSON."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", metavar="FILE", help="where to write; - for standard output")
        parser.add_argument("--number", type=int, help="an earlier baseline, as list_baselines numbers them")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        number = options["number"]
        baseline = Baseline.current() if number is None else Baseline.objects.filter(number=number).first()
        if not baseline:
            raise Refused(f"{namespace.slug} has no such baseline. `nightly_eval --lock-baseline` locks one.")
        text = baseline_text(baseline)
        if options["file"] == "-":
            self.stdout.write(text)
        else:
            write_file(Path(options["file"]), text.encode())
            self.stdout.write(f"Wrote baseline {baseline.number} to {options['file']}.")
