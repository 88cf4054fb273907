"""`demo`: the whole loop, on a fictional manual."""

import shlex
import shutil
import sys
from pathlib import Path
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
        self.say("\nThe torque query stays a regression until you approve its fix in the admin.")
        self.say("The new queries, the templates and a review wait there too.")
        self.say(f"Log in as {name} with the password {password}")
        self.say("That account sees only the demo, and is all you need for it.")
        if options["no_serve"]:
            # After `make demo`, the virtualenv is not active yet.
            program = "planara-eval" if shutil.which("planara-eval") else Path(sys.executable).with_name("planara-eval")
            self.say(f"Start the admin with `{shlex.quote(str(program))} serve`.")
        else:
            serve(host="127.0.0.1", port=options["port"], say=self.say)
