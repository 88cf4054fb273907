"""Records technicians' sessions, keeps each template's totals, and flags one whose success has fallen."""

import math
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from django.db import transaction
from django.utils import timezone
from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, ConfigDict, Field

from core.errors import Refused
from core.links import admin_link
from core.text import one_line, percent
from integrations.channels.base import Event
from integrations.channels.deliveries import publish
from integrations.models import Channel
from knowledge.models import DiagnosticSession, DiagnosticTemplate
from knowledge.troubleshooting.tree import Name, Text, Words
from tenants import audit
from tenants.models import Namespace

Z = 1.96
NEW_UNTIL = 10
NEW_SCORE = 0.6

# The test looks for odds of success this many times lower than usual: from 90% to 69%, or from 50% to 20%.
FALL = 4
THRESHOLD = 5.9
# How many completions the usual rate rests on at most, so that it follows a template that has got better.
MEMORY = 500


MAX_STEPS = 200
Outcome = DiagnosticSession.Outcome
COMPLETED = (Outcome.CONFIRMED, Outcome.WRONG)
_LOWER = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)


@dataclass(frozen=True)
class DeclineTest:
    """A CUSUM test that learns the usual rate as it goes. It stays valid when checked after every session."""

    confirmed: float = 0
    completions: float = 0
    evidence: float = 0
    # The completions since the evidence was last at zero, which is when the fall most likely began.
    recent_confirmed: int = 0
    recent: int = 0

    @property
    def has_fallen(self) -> bool:
        return self.evidence >= THRESHOLD

    def after(self, confirmed: bool) -> Self:
        usual = (self.confirmed + 1) / (self.completions + 2)
        fallen = usual / (usual + FALL * (1 - usual))
        evidence = max(0, self.evidence + math.log(fallen / usual if confirmed else (1 - fallen) / (1 - usual)))
        kept = 1 - 1 / MEMORY if self.completions >= MEMORY else 1
        recent = (self.recent_confirmed + confirmed, self.recent + 1) if evidence else (0, 0)
        return type(self)(self.confirmed * kept + confirmed, self.completions * kept + 1, evidence, *recent)


def _in_utc(moment: datetime) -> datetime:
    """PostgreSQL takes fewer offsets than Python does, and extreme years overflow when converted to UTC."""
    if not 2000 <= moment.year < 2200:
        raise ValueError("must be in the years 2000 to 2199")
    return moment.astimezone(UTC)


Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class Conflict(Refused):
    """The report contradicts what is recorded."""


class ReportedStep(BaseModel):
    model_config = ConfigDict(extra="forbid")

    check: Words
    finding: Text = ""


class Report(BaseModel):
    """What is known of a session so far. Reports may be repeated, and may arrive in any order."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: Name = Field(description="Yours, and the same in each report of one session.")
    template: Name | None = Field(None, description="Its name or id. Needed in the first report.")
    version: int | None = Field(None, ge=1, lt=2**31, description="By default the one in use.")
    symptom: Text = ""
    steps: list[ReportedStep] = Field([], max_length=MAX_STEPS, description="All so far, from the first.")
    outcome: Annotated[Literal["confirmed", "wrong", "abandoned"] | None, _LOWER] = None
    cause: Text = ""
    started_at: Moment | None = Field(None, description="By default, when a report with no outcome first came.")
    ended_at: Moment | None = Field(None, description="By default, when the outcome came.")


def lower_bound(confirmed: int, completions: int) -> float:
    """The lower end of Wilson's 95% interval for the success rate."""
    if not confirmed:
        return 0.0
    spread = Z * math.sqrt(confirmed * (completions - confirmed) / completions + Z**2 / 4)
    return (confirmed + Z**2 / 2 - spread) / (completions + Z**2)


def score(confirmed: int, completions: int) -> float:
    """What templates are ranked by. A new one starts at `NEW_SCORE`, and drops as its sessions fail."""
    doubt = min(NEW_SCORE, (confirmed + 2) / (completions + 2)) if completions < NEW_UNTIL else 0
    return max(lower_bound(confirmed, completions), doubt)


@transaction.atomic
def record(*, namespace: Namespace, report: Report) -> tuple[DiagnosticSession, bool]:
    """The session, and whether it is new."""
    session, created = _session(namespace, report)
    # The row lock serialises a template's reports, so its totals and its test count each outcome once.
    template = DiagnosticTemplate.objects.select_for_update(no_key=True).get(pk=session.template_id)
    session = DiagnosticSession.objects.select_related("version").get(pk=session.pk)
    session.template = template
    if report.template and report.template.lower() not in (template.name.lower(), str(template.pk)):
        raise Conflict(f"The session “{session}” follows “{template}”. Give another session an id of its own.")
    was_ended, end_before, seconds_before = bool(session.outcome), session.ended_at, _seconds(session)
    _merge(session, report, timezone.now())
    session.save()
    template.usage_count += created
    if (seconds := _seconds(session)) is not None:
        template.timed += seconds_before is None
        template.timed_seconds += seconds - (seconds_before or 0)
    if session.outcome and not was_ended:
        setattr(template, session.outcome, getattr(template, session.outcome) + 1)
    if session.outcome in COMPLETED and (not was_ended or session.ended_at != end_before):
        _watch(template, session, is_new=not was_ended)
    template.save()
    return session, created


@transaction.atomic
def clear_flag(*, template: DiagnosticTemplate, actor: str) -> None:
    """The test starts afresh, so the sessions that the person has looked into can't raise the flag again."""
    if (
        DiagnosticTemplate.objects.filter(pk=template.pk)
        .exclude(flagged_at=None)
        .update(flagged_at=None, flag_reason="", watch={"since": timezone.now().isoformat()})
    ):
        audit.record(namespace=template.namespace, actor=actor, action="template.cleared", summary=str(template))
        _announce(template, "diagnostic_template_cleared", "Resolved:", f"Reviewed by {actor}.", resolves=True)


def subject_of_flag(template: DiagnosticTemplate) -> str:
    return f"template:{template.pk}"


def _session(namespace: Namespace, report: Report) -> tuple[DiagnosticSession, bool]:
    if session := DiagnosticSession.objects.filter(session_id=report.id).first():
        return session, False
    if not report.template:
        raise Refused(f"There is no session “{report.id}” yet. Name its `template` to start it.")
    template = DiagnosticTemplate.objects.filter(name__iexact=report.template).first()
    if template is None and report.template.isdecimal():
        template = DiagnosticTemplate.objects.filter(pk=int(report.template)).first()
    if template is None or template.status == DiagnosticTemplate.Status.DRAFT:
        raise Refused(f"There is no approved template “{report.template}”. GET diagnostic-templates lists them.")
    version = template.versions.filter(number=report.version).first() if report.version else template.version
    if version is None:
        raise Refused(f"“{template}” has no version {report.version}. Leave `version` out for the one in use.")
    return DiagnosticSession.objects.get_or_create(
        namespace=namespace, session_id=report.id, defaults={"template": template, "version": version}
    )


def _merge(session: DiagnosticSession, report: Report, now: datetime) -> None:
    if report.outcome and session.outcome not in ("", report.outcome):
        raise Conflict(f"The session “{session}” has already ended as {session.outcome}. That can't be changed.")
    steps = [step.model_dump() for step in report.steps]
    for number, (old, new) in enumerate(zip(session.steps, steps, strict=False), 1):
        if old["check"] != new["check"]:
            raise Conflict(f"Step {number} was “{one_line(old['check'], 60)}”. Send all the steps, from the first.")
        new["finding"] = new["finding"] or old["finding"]
    session.steps = steps + session.steps[len(steps) :]
    session.symptom, session.cause = session.symptom or report.symptom, session.cause or report.cause
    session.outcome = session.outcome or report.outcome or ""
    # A time that the caller gives, in any report, replaces one that was assumed.
    session.ended_at = report.ended_at or session.ended_at or (now if session.outcome else None)
    session.started_at = report.started_at or session.started_at or (None if session.ended_at else now)
    if session.started_at and session.ended_at and session.ended_at < session.started_at:
        raise Refused("The session would end before it started. Give both `started_at` and `ended_at`, or neither.")


def _seconds(session: DiagnosticSession) -> float | None:
    if session.outcome == Outcome.CONFIRMED and session.started_at and session.ended_at:
        return (session.ended_at - session.started_at).total_seconds()
    return None


def _watch(template: DiagnosticTemplate, session: DiagnosticSession, *, is_new: bool) -> None:
    """The test takes sessions in the order that they ended. So one that is reported late makes it start over."""
    stored = dict(template.watch)
    since = stored.pop("since", None)
    completed = template.sessions.filter(outcome__in=COMPLETED, **({"ended_at__gt": since} if since else {}))
    is_last = is_new and not completed.filter(ended_at__gt=session.ended_at).exists()
    watch, unseen = (DeclineTest(**stored), completed.filter(pk=session.pk)) if is_last else (DeclineTest(), completed)
    for outcome in reversed(list(unseen.order_by("-ended_at", "-id").values_list("outcome", flat=True)[: 2 * MEMORY])):
        watch = watch.after(outcome == Outcome.CONFIRMED)
    template.watch = asdict(watch) | {"since": since}
    if watch.has_fallen and not template.flagged_at and template.status == DiagnosticTemplate.Status.APPROVED:
        before = (template.confirmed - watch.recent_confirmed) / max(template.completions - watch.recent, 1)
        template.flagged_at = timezone.now()
        template.flag_reason = (
            f"{watch.recent_confirmed} of the last {watch.recent} completed sessions confirmed its diagnosis, "
            f"against {percent(before)} before."
        )
        _announce(template, "diagnostic_template_flagged", "Warning: success has fallen for", template.flag_reason)


def _announce(template: DiagnosticTemplate, name: str, lead: str, text: str, *, resolves: bool = False) -> None:
    event = Event(
        name=name,
        subject=subject_of_flag(template),
        severity=Channel.Severity.WARNING,
        resolves=resolves,
        title=f"{lead} the diagnostic template “{one_line(template.name)}” in {one_line(template.namespace.name)}",
        text=text,
        link=admin_link("knowledge_diagnostictemplate_change", template.pk),
        properties={"template_id": template.pk, "template": template.name, "success_rate": template.success_rate},
    )
    publish(namespace=template.namespace, event=event)
