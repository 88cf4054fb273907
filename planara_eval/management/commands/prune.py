"""`prune`: deletes old history."""

from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from planara_eval.operations.retention import prune
from tenants import audit
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = "Delete old turns, runs, resolved alerts and deliveries, except what a baseline, review or fix refers to."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--days", type=int, help="the age; PLANARA_RETENTION_DAYS by default")
        parser.add_argument("--dry-run", action="store_true", help="only count")

    def handle(self, **options: Any) -> None:
        days = settings.PLANARA_RETENTION_DAYS if options["days"] is None else options["days"]
        if not 0 < days <= 36_500:
            raise CommandError("Give the age with --days, from 1 to 36500.", returncode=2)
        gone = prune(days=days, dry_run=options["dry_run"])
        counts = ", ".join(f"{name}: {count}" for name, count in gone.items()) or "nothing"
        if not options["dry_run"]:
            summary = f"Pruned history older than {days} days. Deleted {counts}."
            audit.record_for_installation(actor=self.actor, action="history_pruned", summary=summary)
        self.stdout.write(f"{'Would delete' if options['dry_run'] else 'Deleted'} {counts}.")
