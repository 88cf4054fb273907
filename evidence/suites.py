"""Imports and edits a suite's cases, and logs each use of held-out cases."""

from collections.abc import Iterable, Sequence

from django.db import transaction

from core.errors import Refused
from core.text import counted, one_line, storable
from evidence import drafts
from evidence.cases import MAX_ID_CHARS, Case, read_cases
from evidence.models import Comparison, EvidenceCase, HeldOutUse, Suite
from tenants import audit
from tenants.models import Namespace


def suite_named(name: str) -> Suite:
    if suite := Suite.objects.filter(name=storable(name.strip())).first():
        return suite
    known = one_line(", ".join(Suite.objects.values_list("name", flat=True)[:20])) or "none yet"
    raise Refused(f"There is no suite {name!r} (known: {known}). `planara-eval import_cases` creates one.")


@transaction.atomic
def import_cases(*, namespace: Namespace, name: str, data: bytes, filename: str, hold_out: bool, actor: str) -> str:
    """A case that names no split keeps the one it has, unless `hold_out`. Returns what was done, in words."""
    if not 0 < len(name := storable(name.strip())) <= MAX_ID_CHARS:
        raise Refused(f"A suite's name has 1 to {MAX_ID_CHARS} characters. Choose another.")
    specs = read_cases(data, filename=filename)
    namespace.lock()
    suite, _ = Suite.objects.get_or_create(namespace=namespace, name=name)
    stored = {case.key: case for case in suite.cases.all()}
    new, changed, moved = [], [], []
    for key, spec in specs.items():
        case = stored.get(key)
        is_held = spec.split == "held_out" if spec.split else hold_out or bool(case and case.held_out)
        if not case:
            new.append(
                EvidenceCase(namespace=namespace, suite=suite, key=key, content=spec.content(), held_out=is_held)
            )
        elif (case.content, case.held_out) != (spec.content(), is_held):
            moved += [case] if case.held_out != is_held else []
            case.content = spec.content()
            changed.append(case)
    EvidenceCase.objects.bulk_create(new, batch_size=500)
    log_use(changed, actor=actor, purpose="Changed by an import")
    _switch_split(moved, actor)
    _save(suite, changed)
    tally = f"{len(new)} new, {len(changed)} changed, {len(specs) - len(new) - len(changed)} the same"
    summary = f"Imported {counted(len(specs), 'case')} into “{name}”: {tally}."
    audit.record(namespace=namespace, actor=actor, action="evidence.import", summary=summary)
    return summary


@transaction.atomic
def save_case(*, suite: Suite, key: str, spec: Case, retired: bool, is_new: bool, actor: str) -> EvidenceCase:
    suite.namespace.lock()
    is_held = spec.split == "held_out"
    case, created = suite.cases.get_or_create(
        namespace=suite.namespace,
        key=key,
        defaults={"content": spec.content(), "held_out": is_held, "retired": retired},
    )
    if is_new and not created:
        raise Refused(f"“{suite}” already has a case “{key}”. Choose another id.")
    if not created:
        case.content, case.retired = spec.content(), retired
        log_use([case], actor=actor, purpose="Edited")
        _switch_split([case] if case.held_out != is_held else [], actor)
        _save(suite, [case])
    summary = f"{'Added' if created else 'Edited'} case “{key}” of “{suite}”."
    audit.record(namespace=suite.namespace, actor=actor, action="evidence.case", summary=summary)
    return case


def log_use(cases: Iterable[EvidenceCase], *, actor: str, purpose: str) -> None:
    """Each look at a held-out case makes it a less fair test. The cases must belong to one suite."""
    if used := [case for case in cases if case.held_out]:
        HeldOutUse.objects.create(
            namespace_id=used[0].namespace_id,
            suite_id=used[0].suite_id,
            actor=actor,
            purpose=purpose,
            keys=[case.key for case in used],
        )


def _switch_split(cases: Sequence[EvidenceCase], actor: str) -> None:
    log_use(cases, actor=actor, purpose="Moved to development")
    for case in cases:
        case.held_out = not case.held_out
    log_use(cases, actor=actor, purpose="Moved from development, where it was open to view")


def _save(suite: Suite, cases: Sequence[EvidenceCase]) -> None:
    EvidenceCase.objects.bulk_update(cases, ["content", "held_out", "retired"], batch_size=500)
    drafts.update_digests(cases)
    drafts.refresh_gates(Comparison.objects.filter(suite=suite, inputs__has_any_keys=[case.key for case in cases]))
