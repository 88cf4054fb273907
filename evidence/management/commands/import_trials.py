"""`import_trials`: store runs that were recorded elsewhere as a comparison."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.parsing import read_file
from evidence import recordings, shell, suites
from evidence.comparisons import plan_of
from evidence.models import Side
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Store recorded runs as a comparison, and queue their drafts for review. Exit 3: blocked; 4: pending."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        shell.add_comparison_options(parser)
        for side in Side.values:
            parser.add_argument(f"--{side}", required=True, nargs="+", type=Path, metavar="FILE", help="one a repeat")
        parser.add_argument("--keep-verdicts", action="store_true", help="vouch for the verdicts in the files")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        baselines, candidates = ([(path.name, read_file(path)) for path in options[side]] for side in Side.values)
        comparison = recordings.upload(
            suite=suites.suite_named(options["suite"]),
            hold_out=options["held_out"],
            plan=plan_of(options),
            baselines=baselines,
            candidates=candidates,
            keep_verdicts=options["keep_verdicts"],
            actor=self.actor,
        )
        shell.report_and_exit(comparison, self.stdout)
