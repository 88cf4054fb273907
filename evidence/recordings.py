"""Comparisons as files: uploads recorded runs, and exports the files that `compare_runs` reads."""

import io
import json
import zipfile
from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.utils import timezone

from core.errors import Refused
from core.text import counted, storable
from evidence import comparisons, drafts, suites
from evidence.cases import MAX_ID_CHARS, read_run
from evidence.comparisons import MAX_REPEATS, MAX_TRIALS, Plan
from evidence.gate import case_id_of, recorded_verdict
from evidence.models import Comparison, Draft, DraftReview, Side, Suite, Trial
from evidence.reviews import MAX_REASON_CHARS
from jobs.tasks import File
from tenants import audit

ATTEMPT_FIELDS = (
    "side", "repeat", "sent_at", "error", "was_retried", "retry_asked_by",
    "model", "latency_ms", "prompt_tokens", "completion_tokens", "cached_tokens",
)  # fmt: skip


@transaction.atomic
def upload(
    *,
    suite: Suite,
    hold_out: bool,
    plan: Plan,
    baselines: Sequence[File],
    candidates: Sequence[File],
    keep_verdicts: bool,
    actor: str,
) -> Comparison:
    """Rows for missing, duplicate or unknown cases are stored as they are, and block the gate as they would offline."""
    if len(baselines) != len(candidates) or not 0 < len(baselines) <= MAX_REPEATS:
        raise Refused(
            f"Give one file a side for each of 1 to {MAX_REPEATS} repeats. "
            f"The baseline has {len(baselines)} and the candidate {len(candidates)}."
        )
    rows = [
        (side, repeat, row)
        for side, files in zip(Side, (baselines, candidates), strict=True)
        for repeat, file in enumerate(files, 1)
        for row in _rows_in(*file)
    ]
    if len(rows) > MAX_TRIALS:
        raise Refused(f"These files are over the limit of {MAX_TRIALS:,} trials in a comparison. Upload fewer repeats.")
    suite.namespace.lock()
    comparison = comparisons.create(
        suite=suite,
        hold_out=hold_out,
        plan=plan.model_copy(update={"repeats": len(baselines)}),
        actor=actor,
        uploaded=True,
        state=Comparison.State.DONE,
        finished_at=timezone.now(),
    )
    Trial.objects.bulk_create((_trial(comparison, *place) for place in rows), batch_size=500)
    comparisons.close(comparison)
    if keep_verdicts:
        _keep_verdicts(comparison, [row for _, _, row in rows], actor)
        comparison.refresh_from_db()
    return comparison


def export(*, comparison: Comparison, actor: str) -> dict[str, bytes]:
    if comparison.state == Comparison.State.WAITING:
        raise Refused(f"{comparison} is still under way. Export it once it has ended.")
    state = drafts.gate_state_of(comparison)
    files: dict[str, Any] = {"cases.json": {key: case.content() for key, case in state.cases.items()}}
    for repeat, pair in enumerate(state.runs, 1):
        files |= {f"{side}-{repeat:02}.json": rows for side, rows in pair.items()}
    attempts = [{"case_id": one.key} | {name: getattr(one, name) for name in ATTEMPT_FIELDS} for one in state.trials]
    sent = {} if comparison.uploaded else {"plan": comparison.plan, "inputs": comparison.inputs}
    files["attempts.json"] = sent | {"gate": state.gate, "attempts": attempts}
    suites.log_use(comparison.cases(), actor=actor, purpose=f"{comparison} exported")
    audit.record(
        namespace=comparison.namespace, actor=actor, action="evidence.export", summary=f"{comparison} exported."
    )
    return {
        name: json.dumps(value, indent=2, ensure_ascii=False, default=str).encode(errors="backslashreplace")
        for name, value in files.items()
    }


def export_zip(*, comparison: Comparison, actor: str) -> File:
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in export(comparison=comparison, actor=actor).items():
            archive.writestr(name, data)
    return f"{comparison.namespace.slug}-comparison-{comparison.pk}.zip", packed.getvalue()


def _rows_in(filename: str, data: bytes) -> list[dict[str, Any]]:
    if not isinstance(rows := read_run(data, filename=filename), list):
        raise Refused(f'{filename} is not a run. A run is a list of {{"case_id": ..., "response": ...}}.')
    return [row if isinstance(row, dict) else {} for row in rows]


def _trial(comparison: Comparison, side: str, repeat: int, row: dict[str, Any]) -> Trial:
    fields = comparisons.trial_fields(row.get("response"))
    if row.get("response") is None and isinstance(row.get("error"), str):
        fields["error"] = storable(row["error"][:1000])
    if type(latency := row.get("latency_ms")) in (int, float) and 0 <= row["latency_ms"] < 2**31 - 1:
        fields["latency_ms"] = round(latency or 0)
    key = case_id_of(row) or ""
    return Trial(
        namespace=comparison.namespace,
        comparison=comparison,
        side=side,
        repeat=repeat,
        # An id that no case could have must not be trimmed into one that a case has.
        key=key if len(key) <= MAX_ID_CHARS and storable(key) == key else "",
        is_done=True,
        **fields,
    )


def _keep_verdicts(comparison: Comparison, rows: list[dict[str, Any]], actor: str) -> None:
    """Stores the files' verdicts under the uploader's name, for unreviewed drafts. If rows disagree, the worst wins."""
    specs = {case.pk: case.spec for case in comparison.cases()}
    unreviewed = drafts.with_verdicts(Draft.objects.filter(is_sound=True)).filter(verdict=None)  # type: ignore[misc]
    found = unreviewed.in_bulk(set(comparison.trials.values_list("draft", flat=True)))
    kept = []
    for draft_id, row in zip(comparison.trials.values_list("draft", flat=True), rows, strict=True):
        if (draft := found.get(draft_id)) and (
            recorded := recorded_verdict(row.get("human_review"), specs[draft.case_id], drafts.findings_of(draft))
        ):
            kept.append(
                DraftReview(
                    namespace=comparison.namespace,
                    draft=draft,
                    sha256=draft.sha256,
                    criteria_sha256=draft.criteria_sha256,
                    verdict=recorded[0],
                    reason=storable(recorded[1][:MAX_REASON_CHARS]),
                    reviewer=f"{actor[:180]} (from a file)",
                )
            )
    DraftReview.objects.bulk_create(sorted(kept, key=lambda one: ["pass", "needs_review", "fail"].index(one.verdict)))
    summary = f"Kept {counted(len(kept), 'verdict')} from the files of {str(comparison).lower()}."
    audit.record(namespace=comparison.namespace, actor=actor, action="evidence.review", summary=summary)
    drafts.refresh_gates_with(one.sha256 for one in kept)
