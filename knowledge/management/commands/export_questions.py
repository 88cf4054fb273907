"""`export_questions`: write the hypothetical questions to a file, for another index."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from core.text import counted
from knowledge.question_export import SUFFIXES, export_questions
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Write each hypothetical question with its chunk's id, to load into your assistant's own index."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("file", type=Path, help=f"its extension gives the format: {', '.join(SUFFIXES)}")
        parser.add_argument("--vectors", action="store_true", help="add each question's vector, and its model's name")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        count = export_questions(path=options["file"], vectors=options["vectors"])
        self.stdout.write(f"Wrote {counted(count, 'question')} to {options['file']}.")
