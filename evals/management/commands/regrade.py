"""`regrade`: a stored run's answers, by today's checks and today's grader."""

import sys
from typing import Any
from uuid import UUID

from django.core.management.base import CommandParser

from evals.models import Run
from evals.reports.shell import add_report_options, check_report_files, print_runs
from evals.runs.requests import RunRequest
from evals.runs.worker import run_now
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Grade a stored run's answers again, as a new staging run. The target is not called."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--run", type=UUID, metavar="ID", help="the run; the latest complete one by default")
        add_report_options(parser)

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        check_report_files(options)
        earlier = Run.named(options["run"])
        earlier.require_complete()
        runs = run_now(namespaces=[namespace], request=RunRequest(regrade_of=earlier.pk), actor=self.actor)
        if code := print_runs(runs, self.stdout, options):
            sys.exit(int(code))
