"""`run_trials`: put a suite's cases to a baseline and a candidate."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.errors import Refused
from core.parsing import decode, read_file
from evidence import comparisons, shell, suites
from evidence.comparisons import MAX_REPEATS, plan_of
from evidence.models import Side
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Put a suite's cases to two models or prompts, and record every request. Exit 3: blocked; 4: pending."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        shell.add_comparison_options(parser)
        add = parser.add_argument
        for side in Side.values:
            add(f"--{side}-prompt", type=Path, metavar="FILE", help="the system prompt; else the built-in one")
        add("--repeats", type=int, metavar="N", help=f"requests for each case and side: 3, and at most {MAX_REPEATS}")
        add("--concurrency", type=int, metavar="N", help="requests open at once: 1")
        add("--max-tokens", type=int, metavar="N", help="the longest reply: 4000")
        add("--no-schema", action="store_false", dest="send_schema", help="don't send the draft's JSON schema")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        for side in Side.values:
            if path := options[f"{side}_prompt"]:
                options[f"{side}_prompt"] = text = decode(read_file(path), filename=path.name)
                options[f"{side}_version"] = options[f"{side}_version"] or path.stem
                if not text.strip():
                    raise Refused(f"{path} is empty. Write the prompt there, or leave --{side}-prompt out.")
        comparison = comparisons.start(
            suite=suites.suite_named(options["suite"]),
            hold_out=options["held_out"],
            plan=plan_of(options),
            actor=self.actor,
        )
        shell.send_now(comparison, self.note)
        shell.report_and_exit(comparison, self.stdout)
