"""`extract_templates`: draft diagnostic templates from the documents, with no worker."""

from typing import Any

from django.core.management.base import CommandParser

from core.errors import Refused
from core.text import counted, printable
from integrations.chat import HOW_TO_SET, has_chat_model
from knowledge.troubleshooting.extraction import extract, revisions_in_search
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Draft diagnostic templates from troubleshooting tables and, with a chat model, from prose."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--doc-id", default="", help="only this document")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        drafts = unread = problems = 0
        for revision in revisions_in_search(options["doc_id"]):
            done = extract(revision=revision)
            for saved in done.drafts:
                self.stdout.write(printable(str(saved)))
            for problem in done.problems:
                self.note(printable(problem))
            drafts, unread, problems = drafts + len(done.drafts), unread + done.unread, problems + len(done.problems)
        self.stdout.write(f"{counted(drafts, 'new draft')} to approve in the admin, under Diagnostic templates.")
        if unread and not has_chat_model():
            self.note(f"Reading {counted(unread, 'chunk')} of prose for more needs a chat model. {HOW_TO_SET}")
        if problems:
            raise Refused(f"{counted(problems, 'passage')} gave no template, for the reasons above.")
