"""`login_link`: the way in with no password and no provider."""

from typing import Any

from django.core.management.base import CommandParser

from tenants.commands import BaseCommand
from tenants.login_links import make_link


class Command(BaseCommand):
    help = "Print a link that logs someone in once, within 15 minutes."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", metavar="NAME")
        parser.add_argument("--superuser", action="store_true", help="make it an active superuser, new if need be")

    def handle(self, **options: Any) -> None:
        self.stdout.write(make_link(username=options["username"], as_superuser=options["superuser"], actor=self.actor))
