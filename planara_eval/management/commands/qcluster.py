"""`qcluster`: the workers alone. It replaces django-q2's command, which has no tick and no supervisor."""

from typing import Any

from planara_eval.serving.site import run_workers
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = "Run the workers that make the nightly runs and send alerts. Any number may share a database."

    def handle(self, **options: Any) -> None:
        self.note("The workers are starting (Ctrl-C stops them).")
        run_workers()
