"""`retry_trials`: send again the requests of a comparison that got no reply."""

from typing import Any

from django.core.management.base import CommandParser

from evidence import comparisons, shell
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Send again, and count, the requests that got no reply. It also finishes a comparison that was cut off."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("comparison", type=int, help="its number")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        comparison = comparisons.comparison_numbered(options["comparison"])
        self.note(comparisons.retry(comparison=comparison, actor=self.actor))
        shell.send_now(comparison, self.note)
        shell.report_and_exit(comparison, self.stdout)
