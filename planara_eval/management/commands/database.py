"""`database`: stops the embedded PostgreSQL, and backs up or restores any."""

from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser

from core.errors import Refused
from core.files import is_stream
from core.text import counted
from planara_eval.database.backups import back_up, restore
from planara_eval.database.schema import prepare_schema
from planara_eval.database.server import Server
from planara_eval.operations.keys import count_unreadable
from tenants import audit
from tenants.commands import BaseCommand


class Command(BaseCommand):
    help = "Stop the embedded database, back the database up, or restore it."

    def add_arguments(self, parser: CommandParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("stop", help="stop the embedded database; the next command starts it again")
        actions.add_parser("backup", help="write all data to a file").add_argument("file", type=Path, metavar="FILE")
        actions.add_parser("restore", help="replace all data").add_argument("file", type=Path, metavar="FILE")

    def handle(self, **options: Any) -> None:
        if options["action"] == "backup":
            back_up(options["file"])
            say = self.note if is_stream(options["file"]) else self.stdout.write
            say(f"Wrote {options['file']}. It lacks the encryption keys: keep those apart from it.")
        elif options["action"] == "restore":
            self._restore(options["file"])
        elif settings.PLANARA_EMBEDDED:
            stopped = Server(settings.PLANARA_HOME).stop()
            self.stdout.write("The database has stopped." if stopped else "The database was not running.")
        else:
            raise Refused("DATABASE_URL is set, so there is no embedded database to stop.")

    def _restore(self, path: Path) -> None:
        saved = restore(path)
        self.stdout.write(f"Restored {path}." + (f" What it replaced is saved in {saved}." if saved else ""))
        prepare_schema(may_upgrade=True)
        audit.record_for_installation(actor=self.actor, action="database_restored", summary=f"Restored {path.name}.")
        if unreadable := count_unreadable():
            self.note(
                f"{counted(unreadable, 'stored secret')} can't be read with this installation's keys. "
                f"Copy the first installation's secrets.json into {settings.PLANARA_HOME}, or enter them again."
            )
