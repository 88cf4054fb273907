"""`rotate_keys`: encrypts the stored secrets with a new key."""

from typing import Any

from django.core.management.base import CommandParser

from core.text import counted
from planara_eval.operations.keys import rotate_keys
from tenants import audit
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = "Encrypt all stored secrets with a new key, or with the first of PLANARA_ENCRYPTION_KEYS."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--drop-old", action="store_true", help="forget the old keys, which older backups need")

    def handle(self, **options: Any) -> None:
        count = rotate_keys(drop_old=options["drop_old"])
        summary = f"Encrypted {counted(count, 'secret')} again{', and dropped the old keys' * options['drop_old']}."
        audit.record_for_installation(actor=self.actor, action="keys_rotated", summary=summary)
        self.stdout.write(f"Encrypted {counted(count, 'secret')} again. Restart any server or worker that is running.")
