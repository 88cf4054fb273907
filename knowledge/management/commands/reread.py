"""`reread`: read stored files again, with the present readers."""

from functools import partial
from typing import Any

from django.core.management.base import CommandParser

from core.errors import Refused
from core.text import counted, one_line, printable
from knowledge.documents import store
from knowledge.management.progress import FileProgress
from knowledge.models import Document
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Read the documents that an earlier version read again. Each gets a new revision, and keeps its old one."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("ids", nargs="*", metavar="ID", help="read these documents, whichever version read them")
        parser.add_argument("--dry-run", action="store_true", help="only list them")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        documents = Document.objects.filter(doc_id__in=options["ids"]) if options["ids"] else store.with_old_reading()
        if unknown := set(options["ids"]) - {document.doc_id for document in documents}:
            raise Refused(f"{namespace.slug} has no document “{one_line(min(unknown))}”. Check its id under Documents.")
        if not documents:
            self.stdout.write("No document in search was read by an earlier version.")
        progress, refused = FileProgress(self.note), 0
        for document in documents:
            if options["dry_run"]:
                self.stdout.write(f"{document.doc_id}: would be read again.")
                continue
            try:
                report = partial(progress, document.doc_id)
                said, output = (
                    store.read_again(document=document, actor=self.actor, progress=report).summary,
                    self.stdout,
                )
            except Refused as refusal:
                said, output, refused = str(refusal), self.stderr, refused + 1
            finally:
                progress.clear()
            output.write(printable(f"{document.doc_id}: {said}"))
        if refused:
            raise Refused(f"Left {counted(refused, 'document')} unchanged.")
