"""`eval_improve`: find out why the latest run's queries failed."""

import json
from typing import Any
from uuid import UUID

from django.core.management.base import CommandParser

from diagnosis.causes import shell
from diagnosis.causes.diagnosing import diagnose_run
from diagnosis.models import Diagnosis
from evals.models import Run
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Diagnose each failed or errored query of the latest run."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--run", type=UUID, metavar="ID", help="diagnose this run, not the latest")
        parser.add_argument("--again", action="store_true", help="diagnose anew what has a diagnosis already")
        parser.add_argument("--json", action="store_true", help="print only JSON on standard output")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        diagnoses = self.diagnose(namespace, options)
        if options["json"]:
            self.stdout.write(json.dumps({"diagnoses": [shell.as_json(one) for one in diagnoses], "fixes": []}))

    def diagnose(self, namespace: Namespace, options: dict[str, Any]) -> list[Diagnosis]:
        run = Run.named(options["run"])
        diagnoses = diagnose_run(namespace=namespace, run=run, actor=self.actor, again=options["again"])
        if not options["json"]:
            self.stdout.write("\n".join(shell.as_lines(run, diagnoses)))
        return diagnoses
