"""Brings a file's queries into a namespace, all or nothing."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

from django.db import transaction
from pydantic import ValidationError

from evals.models import Query
from evals.queries import editing
from evals.queries.spec import QuerySpec, Status
from tenants.errors import Refused, explain
from tenants.models import Namespace
from tenants.structured import decode, parse_json, read_file


@dataclass(frozen=True)
class ImportReport:
    created: int
    updated: int

    def lines(self) -> list[str]:
        return [f"{self.created} created, {self.updated} updated."]


def import_file(
    *, namespace: Namespace, path: Path, actor: str, status: Status = Status.GOLDEN, dry_run: bool = False
) -> ImportReport:
    data = read_file(path)
    return import_queries(
        namespace=namespace, data=data, filename=path.name, actor=actor, status=status, dry_run=dry_run
    )


@transaction.atomic
def import_queries(
    *,
    namespace: Namespace,
    data: bytes,
    filename: str,
    actor: str,
    status: Status = Status.GOLDEN,
    dry_run: bool = False,
) -> ImportReport:
    text = decode(data, filename=filename)
    if filename.lower().endswith(".csv"):
        rows = [
            {name: cell.splitlines() if name.endswith("_facts") else cell for name, cell in row.items() if cell}
            for row in csv.DictReader(io.StringIO(text, newline=""))
        ]
    else:
        rows = [
            parse_json(line, filename=filename, line=n) for n, line in enumerate(text.split("\n"), 1) if line.strip()
        ]
    stored = {query.key or query.match_key: query for query in Query.objects.filter(namespace=namespace)}
    edits = []
    for number, row in enumerate(rows, 1):
        try:
            spec = QuerySpec.model_validate(row)
        except ValidationError as error:
            raise Refused(f"{filename}, query {number}: {explain(error)}") from error
        query = stored.get(spec.id or spec.match_key)
        if not editing.can_be_checked(spec):
            spec = spec.changed(status=Status.PENDING)
        edits.append((query, spec if query or spec.status else spec.changed(status=status)))
    if not dry_run:
        editing.save_queries(namespace=namespace, edits=edits, actor=actor, origin="import")
    created = sum(query is None for query, _ in edits)
    return ImportReport(created, len(edits) - created)
