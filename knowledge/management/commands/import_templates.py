"""`import_templates`: diagnostic templates from JSON or YAML files."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.parsing import read_file
from core.text import counted, printable
from knowledge.troubleshooting.templates import import_templates
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Import diagnostic templates. A changed one becomes a new version. If any is refused, none is imported."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="JSON or YAML")
        parser.add_argument("--draft", action="store_true", help="leave them for a person to approve")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        files = ((path.name, read_file(path)) for path in options["files"])
        for saved in import_templates(namespace=namespace, files=files, actor=self.actor, draft=options["draft"]):
            paths = counted(len(saved.template.latest.tree.paths()), "path")
            self.stdout.write(printable(f"{saved} ({paths})"))
