"""`create_api_key`: makes a key for the HTTP API, and prints nothing else."""

from typing import Any

from django.core.management.base import CommandParser

from tenants.commands import NamespaceCommand
from tenants.keys import create_key
from tenants.models import Namespace
from tenants.roles import Scope


class Command(NamespaceCommand):
    help = "Create an API key and print it. It can't be shown again."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--name", default="Made at the shell", help="what will use it")
        parser.add_argument("--scope", action="append", choices=Scope.values, help="may be repeated; all if left out")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        scopes = options["scope"] or Scope.values
        self.stdout.write(create_key(namespace=namespace, name=options["name"], scopes=scopes, actor=self.actor))
