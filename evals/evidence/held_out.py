"""Logs each use of held-out cases: every look at them makes them less of a fair test."""

from collections.abc import Iterable

from evals.models.evidence import EvidenceCase, HeldOutUse


def log_use(cases: Iterable[EvidenceCase], *, actor: str, purpose: str) -> None:
    """The cases are of one suite. Development cases among them are passed over."""
    if used := [case for case in cases if case.held_out]:
        HeldOutUse.objects.create(
            namespace_id=used[0].namespace_id,
            suite_id=used[0].suite_id,
            actor=actor,
            purpose=purpose,
            keys=[case.key for case in used],
        )
