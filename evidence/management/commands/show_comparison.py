"""`show_comparison`: print where a stored comparison stands."""

from typing import Any

from django.core.management.base import CommandParser

from evidence import comparisons, shell
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Print a stored comparison's gate with today's verdicts. Exit 3: blocked; 4: pending."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("comparison", type=int, help="its number")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        shell.report_and_exit(comparisons.comparison_numbered(options["comparison"]), self.stdout)
