"""`demo`: the product at work on a fictional manual."""

from typing import Any

from django.core.management.base import CommandParser

from planara_eval.demo.story import tell
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = "Lock a baseline, break a manual and catch the regression. Needs no API key."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--no-serve", action="store_true", help="end after the report")

    def handle(self, **options: Any) -> None:
        tell(say=self.stdout.write)
