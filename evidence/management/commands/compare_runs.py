"""`compare_runs`, as `help` and `call_command` know it. At the shell, `planara_eval.cli` starts it without Django."""

import sys
from typing import Any

from django.core.management.base import CommandParser

from evidence import gate
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = gate.HELP

    def add_arguments(self, parser: CommandParser) -> None:
        gate.add_arguments(parser)

    def handle(self, **options: Any) -> None:
        if code := gate.run(self.create_parser("planara-eval", "compare_runs"), options):
            sys.exit(code)
