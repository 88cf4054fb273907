"""Documentation gaps: what people ask and the manuals don't say. The report is for the manuals' authors."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass

from django.db.models import Exists, F, OuterRef

from diagnosis.findings import Cause, Findings, MissedCheck
from diagnosis.models import Diagnosis
from evals.domain.outcomes import Outcome
from evals.domain.spec import Status
from evals.models import Result
from evals.queries.formats.spreadsheets import write_rows

HEADINGS = ["Gap", "Missing", "Question", "Document", "Section", "Note"]
KINDS = {Cause.CONTENT_GAP: "Content", Cause.FAULT_CODE: "Fault code", Cause.ONTOLOGY: "Wording"}


@dataclass(frozen=True)
class Gap:
    kind: str
    missing: str
    question: str
    # Where it belongs or, for missing content, the nearest passage.
    document: str
    section: str
    note: str
    result_id: int


def gaps() -> list[Gap]:
    """From each query's last diagnosed failure, unless the query has passed, changed or been retired since."""
    passes = Result.objects.filter(
        query=OuterRef("query"),
        pk__gt=OuterRef("result"),
        run__staging=False,
        outcome__in=[Outcome.PASSED, Outcome.FLAKY],
    )
    last = (
        Diagnosis.objects.filter(result__run__staging=False, result__outcome=Outcome.FAILED)
        .filter(~Exists(passes), result__revision__fingerprint=F("query__fingerprint"))
        .exclude(root_cause="")
        .exclude(query__status=Status.RETIRED)
        .order_by("query_id", "-result_id")
        .distinct("query_id")
    )
    found = (gap for one in last.defer("trace", "evidence") for gap in _gaps_of(one))
    return sorted(dict.fromkeys(found), key=lambda gap: (gap.kind, gap.document, gap.section, gap.question))


def _gaps_of(diagnosis: Diagnosis) -> Iterator[Gap]:
    findings = diagnosis.findings
    for miss in findings.misses:
        kind = KINDS.get(miss.cause) if miss.cause else None
        # The cause is open, but the authors can tell whether the manual's value or the expected one is right.
        if miss.cause is Cause.UNKNOWN and miss.other_values and not miss.doubtful:
            kind = KINDS[Cause.CONTENT_GAP]
        if kind and (missing := _what_is_missing(miss, findings)):
            places = [*miss.stated_in, *(other.place for other in miss.other_values), findings.nearest]
            document, section = (places[0].document_id, places[0].title) if places[0] else ("", "")
            yield Gap(kind, missing[0], findings.query, document, section, missing[1], diagnosis.result_id)


def _what_is_missing(miss: MissedCheck, findings: Findings) -> tuple[str, str] | None:
    """What is missing, and a note. None if the manual already has the code or the term."""
    terms = ", ".join(findings.missing_terms)
    if miss.cause is Cause.FAULT_CODE:
        return (miss.fault_code, "The section deals with this code, and doesn't name it.") if miss.lacks_code else None
    if miss.cause is Cause.ONTOLOGY:
        return (terms, "The section has the answer, in other words.") if terms else None
    if miss.other_values:
        return miss.expected, f"The section says “{miss.other_values[0].words}”. Check which is right."
    return miss.expected, f"No manual uses: {terms}." if terms else ""


def as_csv(found: list[Gap]) -> bytes:
    return write_rows(HEADINGS, (astuple(gap)[:-1] for gap in found))
