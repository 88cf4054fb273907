"""`database`: looks after the embedded PostgreSQL."""

from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from planara_eval.database.server import Server
from tenants.commands import BaseCommand
from tenants.errors import Refused


class Command(BaseCommand):
    help = "Stop the embedded database. The next command starts it again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["stop"])

    def handle(self, **options: Any) -> None:
        if not settings.PLANARA_EMBEDDED:
            raise Refused("DATABASE_URL is set, so there is no embedded database to stop.")
        stopped = Server(settings.PLANARA_HOME).stop()
        self.stdout.write("The database has stopped." if stopped else "The database was not running.")
