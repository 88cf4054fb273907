"""`import_turns`: stores a file of what the assistant told real users."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.parsing import read_file
from sampling.traffic.turn_files import import_turns
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Store a file of live turns, masked. A turn whose id was seen changes nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path, help="rows of query and answer, in any format that queries come in")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        path = options["file"]
        self.say(str(import_turns(namespace=namespace, data=read_file(path), filename=path.name, actor=self.actor)))
