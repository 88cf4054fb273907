"""`demo`: the whole loop, on a fictional manual."""

from typing import Any, TextIO, cast

from django.conf import settings
from django.core.management.base import CommandParser

from planara_eval.demo.story import create_demo_account, run_demo
from planara_eval.serving.site import serve
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = "Catch a regression, diagnose it, fix it and verify the fix; then serve the admin. Needs no API key."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--no-serve", action="store_true", help="end without serving the admin")
        parser.add_argument("--port", type=int, default=8000, metavar="N", help="8000 by default")

    def handle(self, **options: Any) -> None:
        # A chat model would spend the user's money, and tell another story each time.
        chat_model, settings.PLANARA_CHAT_MODEL = settings.PLANARA_CHAT_MODEL, ""
        try:
            name, password = create_demo_account(run_demo(cast(TextIO, self.stdout)))
        finally:
            settings.PLANARA_CHAT_MODEL = chat_model
        self.say("\nThe fix for the torque, the new queries, the templates and a review are waiting in the admin.")
        self.say(f"Log in as {name} with the password {password}")
        if options["no_serve"]:
            self.say("Start the admin with `planara-eval serve`.")
        else:
            serve(host="127.0.0.1", port=options["port"], say=self.say)
