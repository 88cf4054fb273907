"""`lock_baseline`: makes a stored run the point of comparison."""

from typing import Any
from uuid import UUID

from django.core.management.base import CommandParser

from core.text import storable
from evals.baselines import accept_results, lock_baseline
from evals.models import Run
from evals.reports.console import lock_report
from integrations.channels.deliveries import send_now
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Lock the latest complete run, or the one named, as the baseline. The target is not called."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("--run", type=UUID, metavar="ID", help="the run to lock")
        add("--leave-out-errors", action="store_true", help="lock without the golden queries that ended in error")
        add("--accept-failures", action="store_true", help="lock even if all fail, or over a fifth of what passed")
        add("--only", type=UUID, nargs="+", metavar="QUERY_ID", help="accept only these results into the baseline")
        add("--note", type=storable, default="", help="why, for the baseline's history")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        common = {"run": Run.named(options["run"]), "actor": self.actor, "note": options["note"]}
        common["accept_failures"] = options["accept_failures"]
        if options["only"]:
            baseline = accept_results(query_ids=options["only"], **common)
        else:
            baseline = lock_baseline(namespace=namespace, leave_out_errors=options["leave_out_errors"], **common)
        self.stdout.write("\n".join(lock_report(baseline)))
        for failure in send_now(namespaces=[namespace]):
            self.note(failure)
