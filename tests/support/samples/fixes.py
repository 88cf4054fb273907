from django.utils import timezone

from diagnosis.models import Fix, Proposal
from diagnosis.models.fixes import Declined, DryRunResult, Failure
from evals.models import Result


def populate(namespace, mark):
    result = Result.objects.filter(change="regression", query__key=mark).latest("pk")
    about, owned = {"query_id": result.query_id, "query": mark}, {"namespace": namespace, "run": result.run}
    Fix.objects.create(
        root_cause="ontology",
        description=mark,
        proposed_action="add_ontology_association",
        details={"term": "winterize", "expansion": mark},
        confidence=0.6,
        failed=[Failure(expected=mark, result_id=result.pk, evidence=mark, **about).model_dump(mode="json")],
        tried=DryRunResult(mends={result.query_id: mark}, harms={}, queries=2, measured=mark).model_dump(mode="json"),
        by_hand=True,
        note=mark,
        **owned,
    )
    declined = [Declined(root_cause="unknown", why=mark, **about).model_dump(mode="json")]
    Proposal.objects.create(started_at=timezone.now(), state="done", declined=declined, **owned)
