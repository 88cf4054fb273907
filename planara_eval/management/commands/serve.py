"""`serve`: the site and its workers."""

from typing import Any

from django.core.management.base import CommandParser

from planara_eval.serving.site import serve
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = "Serve the admin and the API, and run the workers that make the nightly runs and send alerts."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("--port", type=int, default=8000, metavar="N", help="8000 by default")
        add("--host", default="127.0.0.1", help="the address to listen on; by default only this machine can connect")
        add("--no-workers", action="store_true", help="only serve, and leave the work to `qcluster`")

    def handle(self, **options: Any) -> None:
        serve(host=options["host"], port=options["port"], workers=not options["no_workers"], say=self.say)
