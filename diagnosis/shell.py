"""The fix steps of `eval_improve`, and how the commands print diagnoses, gaps and fixes."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from django.core.management.base import CommandParser

from core.errors import ExitCode, Refused
from core.text import counted, one_line
from diagnosis.api import fix_json
from diagnosis.diagnoses import findings_by_query
from diagnosis.fixes.approvals import approve_fix, reject_fix
from diagnosis.fixes.handover import handed_over_fixes, is_handed_over
from diagnosis.fixes.life_cycle import (
    apply_fix,
    close_needless,
    diff_of,
    digest_of,
    instruction_of,
    lapse_approvals,
    roll_back_fix,
)
from diagnosis.fixes.proposals import propose_fixes
from diagnosis.fixes.verification import fixes_to_verify, judge_handed_over, verify_now
from diagnosis.gaps import Gap
from diagnosis.models import Diagnosis, Fix
from diagnosis.models.fixes import OPEN, Declined, FixOutcome, FixStatus
from evals.models import Run
from evals.reports.console import finding_lines
from integrations.channels.deliveries import send_now
from knowledge.tuning.versions import catch_up_file
from tenants.models import Namespace

STEPS = ("approve", "reject", "rollback", "apply", "rerun")
SHOWN_QUERIES = 5


def add_fix_options(parser: CommandParser) -> None:
    some: dict[str, Any] = {"action": "append", "metavar": "FIX_ID"}
    parser.add_argument("--propose", action="store_true", help="also propose fixes; nothing is changed")
    parser.add_argument("--approve", **some, help="approve this fix")
    parser.add_argument("--reject", **some, help="reject this fix, for the --reason given")
    parser.add_argument("--reason", default="", help="why it is rejected")
    parser.add_argument("--apply", action="store_true", help="apply every approved fix")
    parser.add_argument("--rerun", action="store_true", help="run again, and verify or roll back the applied fixes")
    parser.add_argument("--rollback", **some, help="undo this fix, and no other")


def wants_diagnosis(options: Mapping[str, Any]) -> bool:
    return bool(options["propose"]) or not any(options[step] for step in STEPS)


class FixSteps:
    def __init__(self, namespace: Namespace, *, actor: str, say: Callable[[str], None]) -> None:
        self.namespace, self.actor, self.say = namespace, actor, say
        self.declined: list[Declined] = []
        self.exit_code = ExitCode.OK

    def take(self, options: Mapping[str, Any]) -> None:
        # Look up every id first, so that a typo in one changes nothing.
        named = {step: [Fix.named(name) for name in options[step] or ()] for step in ("approve", "reject", "rollback")}
        catch_up_file(self.namespace)
        # A worker does these after each run, but there may be none.
        judged = judge_handed_over(run=Run.latest(), actor=self.actor) if handed_over_fixes().exists() else []
        for fix in (*judged, *close_needless()):
            self._say_status(fix)
        if options["propose"]:
            self._propose(Run.named(options["run"]))
        for fix in named["rollback"]:
            roll_back_fix(fix=fix, actor=self.actor)
            self._say_status(fix)
        for fix in named["reject"]:
            reject_fix(fix=fix, actor=self.actor, reason=options["reason"])
            self._say_status(fix)
        for fix in named["approve"]:
            approve_fix(fix=fix, actor=self.actor, seen=digest_of(fix))
            self.say("\n".join(_fix_lines(fix)))
            if is_handed_over(fix) and not options["rerun"]:
                self.say("When that is done, the next run verifies it. To make one at once, pass --rerun.")
        if named["approve"]:
            self._send_events()
        for fix in lapse_approvals():
            self._say_status(fix)
            self.exit_code = ExitCode.REFUSED if options["apply"] else self.exit_code
        if options["apply"]:
            self._apply()
        if options["rerun"]:
            self._rerun()
            self._send_events()

    def _send_events(self) -> None:
        for failure in send_now(namespaces=[self.namespace]):
            self.say(failure)

    def as_json(self) -> dict[str, Any]:
        declined = [one.model_dump(mode="json") for one in self.declined]
        return {"fixes": [fix_json(fix) for fix in Fix.objects.all()], "not_proposed": declined}

    def _say_status(self, fix: Fix) -> None:
        self.say(f"{fix} ({fix.status}): {one_line(fix.note, 2000)}")

    def _propose(self, run: Run) -> None:
        proposed = propose_fixes(run=run, actor=self.actor)
        self.declined = proposed.declined
        for fix in proposed.fixes:
            self.say("\n".join(["", *_fix_lines(fix)]))
        for one in proposed.declined:
            self.say(f"\nNo fix for “{one_line(one.query)}”\n  {one_line(one.why, 2000)}")
        if first := next((fix for fix in proposed.fixes if fix.status == FixStatus.PENDING_REVIEW), None):
            go = f"planara-eval eval_improve --namespace {self.namespace.slug} --approve {first}"
            if is_handed_over(first):
                self.say(f"\nNothing was changed. To approve a fix and send it to your channels:\n  {go}")
            else:
                self.say(f"\nNothing was changed. To approve a fix, apply it and verify it:\n  {go} --apply --rerun")

    def _apply(self) -> None:
        approved = list(Fix.objects.filter(status=FixStatus.APPROVED).order_by("pk"))
        if not approved:
            self.say("No fix is approved, so none was applied. Approve one with --approve FIX_ID.")
        for fix in approved:
            try:
                apply_fix(fix=fix, actor=self.actor)
            except Refused as refusal:
                self.say(one_line(str(refusal), 2000))
                self.exit_code = ExitCode.REFUSED
                continue
            self._say_status(fix)
            if instruction_of(fix):
                self.say(
                    f"  By hand: {one_line(instruction_of(fix), 2000)}\n  When that is done, verify it with --rerun."
                )

    def _rerun(self) -> None:
        if not (count := len(fixes_to_verify())):
            self.say("No fix is applied and waiting to be verified, so nothing was run.")
            return
        self.say(f"Running the queries again, to verify {counted(count, 'fix', 'fixes')}.")
        fixes = verify_now(namespace=self.namespace, actor=self.actor)
        for fix in fixes:
            self._say_status(fix)
        if any(fix.verdict == FixOutcome.REGRESSED for fix in fixes):
            self.exit_code = ExitCode.WORSE
        elif any(fix.verdict == FixOutcome.UNDECIDED for fix in fixes):
            self.exit_code = ExitCode.COULD_NOT_TELL


def diagnosis_json(diagnosis: Diagnosis) -> dict[str, str]:
    return {
        "query_id": str(diagnosis.query_id),
        "query": diagnosis.findings.query,
        "root_cause": diagnosis.root_cause,
        "evidence": diagnosis.evidence,
    }


def diagnosis_lines(run: Run, diagnoses: Sequence[Diagnosis]) -> Iterator[str]:
    if not diagnoses:
        yield f"{run}: no query failed, so there is nothing to diagnose."
        return
    counts = Counter(diagnosis.root_cause for diagnosis in diagnoses)
    yield f"{run}: {', '.join(f'{count} {cause}' for cause, count in counts.most_common())}."
    if findings := run.summary.findings:
        yield from finding_lines(findings)
    explained = findings_by_query(run)
    shared = [diagnosis.findings.query for diagnosis in diagnoses if diagnosis.query_id in explained]
    yield from (f"  Explained: {one_line(query)}" for query in shared[:SHOWN_QUERIES])
    if more := shared[SHOWN_QUERIES:]:
        yield f"  And {len(more)} more; --json lists them all."
    for diagnosis in diagnoses:
        if diagnosis.query_id in explained:
            continue
        yield f"\n{diagnosis.root_cause}: {one_line(diagnosis.findings.query, 200)}"
        yield from (f"  {one_line(line, 1000)}" for line in diagnosis.evidence.splitlines())


def gap_lines(gaps: Sequence[Gap]) -> Iterator[str]:
    yield f"{counted(len(gaps), 'gap')} in the documentation."
    for gap in gaps:
        yield f"\n{gap.kind}: {one_line(gap.missing)}"
        details = {
            "Asked": gap.question,
            "Near": ": ".join(filter(None, [gap.document, gap.section])),
            "Note": gap.note,
        }
        yield from (f"  {name:6} {one_line(text)}" for name, text in details.items() if text)


def _fix_lines(fix: Fix) -> Iterator[str]:
    yield f"{fix} ({fix.status}): {fix.proposed_action}, for {fix.root_cause}"
    lines = [fix.description, *(f"For: {failure.query}" for failure in fix.failures[:SHOWN_QUERIES])]
    if more := fix.failures[SHOWN_QUERIES:]:
        lines.append(f"And for {len(more)} more.")
    lines += [f"{sign} {part}: {line}" for part, sign, line in diff_of(fix)]
    if fix.dry_run:
        lines.append(f"Dry run: {fix.dry_run.summary}. {fix.dry_run.measured}")
    elif fix.by_hand:
        lines.append("Dry run: not tried.")
    if instruction_of(fix) and fix.status in OPEN:
        lines.append(f"By hand: {instruction_of(fix)}")
    yield from (f"  {one_line(line, 2000)}" for line in lines)
