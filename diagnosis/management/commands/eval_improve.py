"""`eval_improve`: find out why the latest run's queries failed, and mend them."""

import json
import sys
from typing import Any
from uuid import UUID

from django.core.management.base import CommandParser

from diagnosis.diagnoses import diagnose_run
from diagnosis.models import Diagnosis
from diagnosis.shell import FixSteps, add_fix_options, diagnosis_json, diagnosis_lines, wants_diagnosis
from evals.models import Run
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Diagnose each failed or errored query of the latest run; propose, apply and verify fixes."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--run", type=UUID, metavar="ID", help="diagnose this run, not the latest")
        parser.add_argument("--again", action="store_true", help="diagnose anew what has a diagnosis already")
        add_fix_options(parser)
        parser.add_argument("--json", action="store_true", help="print only JSON on standard output")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        diagnoses = self.diagnose(namespace, options) if wants_diagnosis(options) else []
        steps = FixSteps(namespace, actor=self.actor, say=self.note if options["json"] else self.stdout.write)
        steps.take(options)
        if options["json"]:
            findings = Run.named(options["run"]).summary.findings if diagnoses else []
            shown = {
                "findings": [one.model_dump(mode="json") for one in findings],
                "diagnoses": [diagnosis_json(one) for one in diagnoses],
            }
            self.stdout.write(json.dumps(shown | steps.as_json()))
        if steps.exit_code:
            sys.exit(int(steps.exit_code))

    def diagnose(self, namespace: Namespace, options: dict[str, Any]) -> list[Diagnosis]:
        run = Run.named(options["run"])
        diagnoses = diagnose_run(namespace=namespace, run=run, actor=self.actor, again=options["again"])
        if not options["json"]:
            self.stdout.write("\n".join(diagnosis_lines(run, diagnoses)))
        return diagnoses
