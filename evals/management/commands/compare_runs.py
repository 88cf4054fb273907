"""`compare_runs`, as `help` and `call_command` know it. At the shell, `planara_eval.cli` starts it without Django."""

import sys
from typing import Any

from django.core.management.base import CommandParser

from evals.evidence.gate import command
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = command.HELP

    def add_arguments(self, parser: CommandParser) -> None:
        command.add_arguments(parser)

    def handle(self, **options: Any) -> None:
        if code := command.run(self.create_parser("planara-eval", "compare_runs"), options):
            sys.exit(code)
