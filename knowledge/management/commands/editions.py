"""`editions`: list the documents that may be new editions of others, and decide on them."""

from typing import Any

from django.core.management.base import CommandParser

from core.errors import Refused
from core.text import one_line, printable
from knowledge.documents import editions, store
from knowledge.documents.ingestion import how_to_decide
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "List the documents that may be new editions of others, or decide on one."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        decision = parser.add_mutually_exclusive_group()
        decision.add_argument("--revision", metavar="ID", help="make it the next revision of the one that it resembles")
        decision.add_argument("--separate", metavar="ID", help="keep it as a document of its own, and search both")

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        if not (doc_id := options["revision"] or options["separate"]):
            offers = [f"{one.doc_id}: {store.offer(one)}{how_to_decide(one)}" for one in editions.undecided()]
            self.stdout.write("\n".join(offers) or "No document waits for a decision.")
        elif not (document := editions.undecided().filter(doc_id=doc_id).first()):
            raise Refused(f"“{one_line(doc_id)}” waits for no decision. With no option, this lists those that do.")
        elif options["revision"]:
            stored = editions.make_revision(document=document, actor=self.actor)
            self.stdout.write(printable(f"{stored.revision.document.doc_id}: {stored.summary}"))
        else:
            editions.keep_separate(document=document, actor=self.actor)
            self.stdout.write(f"{doc_id} is in search, as a document of its own.")
