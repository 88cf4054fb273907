"""`delete_namespace`: deletes a tenant for good."""

from typing import Any

from django.core.management.base import CommandParser

from core.errors import Refused
from planara_eval.operations.retention import delete_namespace
from tenants import audit
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Delete a namespace with all its data. Only a backup brings it back."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--confirm", metavar="SLUG", help="the slug once more")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        if options["confirm"] != namespace.slug:
            raise Refused(f"This deletes all that {namespace.slug} holds. To go on, add --confirm {namespace.slug}.")
        summary = f"Deleted {namespace.slug} and its {delete_namespace(namespace):,} rows."
        audit.record_for_installation(actor=self.actor, action="namespace_deleted", summary=summary)
        self.stdout.write(summary)
