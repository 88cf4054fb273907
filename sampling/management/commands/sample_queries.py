"""`sample_queries`: draw pending queries from documents and templates, and list the queries that have gone stale."""

from typing import Any

from django.core.management.base import CommandParser

from core.text import counted, one_line
from evals.domain.spec import as_line
from knowledge.models import Document
from sampling.diagnostic_queries import sample_templates
from sampling.documents import MOST_QUERIES, SampleCounts, sample_now
from sampling.models import StaleFact
from sampling.stale import flag_stale
from tenants.commands import NamespaceCommand
from tenants.models import Namespace


class Command(NamespaceCommand):
    help = "Add pending queries from what is new in documents and diagnostic templates, and list stale queries."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--doc-id", default="", metavar="ID", help="only this document")
        parser.add_argument(
            "--most", type=int, default=MOST_QUERIES, metavar="N", help=f"from each document; {MOST_QUERIES} by default"
        )

    def handle_namespace(self, namespace: Namespace, **options: Any) -> None:
        flag_stale(namespace)
        templates = [] if options["doc_id"] else list(sample_templates())
        for sampled in templates:
            self.stdout.write(one_line(str(sampled), 3000))
        try:
            # Templates alone are enough; with neither them nor documents, `sample_now` says what to do.
            if templates and not Document.objects.exclude(current=None).exists():
                return
            for document, outcome in sample_now(namespace=namespace, doc_id=options["doc_id"], most=options["most"]):
                self.stdout.write(one_line(f"{document.doc_id}: {outcome}", 1500))
                for query in outcome.added if isinstance(outcome, SampleCounts) else ():
                    facts = "; ".join(map(as_line, query.spec.expected_facts))
                    self.stdout.write(f"  {one_line(query.text)}  [{one_line(facts, 400)}]")
        finally:
            # Also when the last document has left search, which is when the most is stale.
            self._list_stale()

    def _list_stale(self) -> None:
        if flags := list(StaleFact.open().select_related("query", "old__document")):
            self.stdout.write(f"Stale: {counted(len(flags), 'fact')} that the manuals no longer state.")
        for flag in flags:
            now = f"now says “{flag.new_fact}”" if flag.new_fact else "has changed" if flag.new_id else "is gone"
            line = f"{flag.query} expects “{flag.fact}”. {flag.old.document.doc_id}, {flag.old.title}, {now}."
            self.stdout.write(f"  {one_line(line, 1000)}")
