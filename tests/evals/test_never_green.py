"""Never green by accident, whatever people and the assistant do in whatever order.

The model beside the real code knows only what each answer says, and what a person has accepted.
"""

import json
import re
from dataclasses import dataclass, field

from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

from evals.grading.reviews import answer_digest
from evals.models import Alert, Baseline, Query
from evals.reviews import review_answer
from tenants.models import Namespace
from tenants.scoping import within
from tests.support.assistant import BROKEN, Rig, command

BOLTS, TORQUE = "3 bolts", "25 Nm"
RIGHT = "Remove the 3 bolts. Tighten the cap to 25 Nm."
OUTAGE = "Back soon"
MISSES = {
    RIGHT: set(),
    "Remove the 4 bolts. Tighten the cap to 25 Nm.": {BOLTS},
    "Remove the 3 bolts. Tighten the cap to 40 Nm.": {TORQUE},
    # The grader is unsure of this one.
    "Remove the 3 bolts. Tighten the cap to 25.": {TORQUE},
    OUTAGE: {BOLTS, TORQUE},
}
REPLIES = [RIGHT, *MISSES, BROKEN]
FACT_LISTS = [[BOLTS, TORQUE], [BOLTS], [TORQUE]]
KEYS = ["pump", "cap", "hose", "fan", "belt", "lid"]


@dataclass(frozen=True)
class Answer:
    key: str
    question: str
    facts: frozenset
    text: str

    @property
    def misses(self):
        return self.facts & MISSES[self.text]


@dataclass
class Known:
    question: str
    facts: frozenset = frozenset([BOLTS, TORQUE])
    is_golden: bool = True
    reply: object = RIGHT
    # The answer that a person last locked, the facts that it has earned back since, and the last nightly answer.
    locked: Answer | None = None
    earned: set = field(default_factory=set)
    last: Answer | None = None
    passes_in_a_row: int = 0


class Team:
    """A run costs much the same however many queries it asks, so each event changes several, each in its own way."""

    def __init__(self, rig, folder, dice):
        self.rig, self.dice, self.file = rig, dice, folder / "queries.json"
        self.known = {key: Known(f"How is the {key} fitted?") for key in KEYS}
        # Each run with its answers, newest first.
        self.runs = []
        self.approved_wordings = set()
        self.alerted = set()
        for key, known in self.known.items():
            self.rig.add(known.question, id=key, expected_facts=sorted(known.facts))
        self.change_answers()
        self.run(lock=self.dice.random() < 0.8, accept_failures=True)

    def everything_is_mended_for_a_while(self):
        for _ in range(self.dice.randint(1, 2)):
            self.run(everywhere=RIGHT)
        self.next_night()

    def outage(self):
        self.run(everywhere=self.dice.choice([OUTAGE, BROKEN]), lock=self.dice.random() < 0.7)

    def staging_run(self):
        self.next_night(url=self.rig.url)

    def run_and_lock(self):
        self.run(lock=True, accept_failures=self.dice.random() < 0.7)
        self.next_night()

    def lock_a_stored_run(self):
        run, answers = self.dice.choice(self.runs[:3])
        only, accept = self.dice.choice([[], self.some()]), self.dice.random() < 0.7
        flags = ["--only", *(self.query(key).pk for key in only)] if only else ["--leave-out-errors"]
        if self.command("lock_baseline", "--run", run.pk, *flags, *["--accept-failures"] * accept).code == 0:
            self.locked([one for one in answers if one.key in (only or KEYS)], knowingly=accept or only)
        self.next_night()

    def give_verdicts(self):
        run, answers = self.dice.choice(self.runs[:3])
        for answer in [one for one in answers if one.misses]:
            result, verdict = run.results.get(query__key=answer.key), self.dice.choice(["pass", "fail"])
            note(f"  {verdict}: {answer}")
            digest = answer_digest(result.first)
            review_answer(result=result, digest=digest, verdict=verdict, reason="I read it.", reviewer="ann")
            (self.approved_wordings.add if verdict == "pass" else self.approved_wordings.discard)(answer)
            self.known[answer.key].passes_in_a_row, self.known[answer.key].earned = 0, set()
        self.next_night()

    def edit(self):
        for key, known in self.known.items():
            facts, verb = self.dice.choice(FACT_LISTS), self.dice.choice(["fitted", "fitted", "fitted", "mounted"])
            question = f"How is the {key} {verb}?"
            self.rig.edit(known.question, query=question, expected_facts=facts)
            known.earned = known.earned if question == known.question else set()
            known.question, known.facts, known.passes_in_a_row = question, frozenset(facts), 0
        self.next_night()

    def leave_some_out_of_one_run(self):
        chosen = [self.known[key] for key in self.some()]
        for status in (self.dice.choice(["approved", "retired"]), "golden"):
            for known in chosen:
                self.rig.edit(known.question, status=status)
                known.is_golden, known.passes_in_a_row = status == "golden", 0
            self.next_night(lock=status != "golden" and self.dice.random() < 0.7, accept_failures=True)

    def import_a_file_without_the_checks(self):
        cells = self.dice.choice([{"tags": ["x"]}, {"expected_facts": []}, {"expected_fcts": [BOLTS]}])
        self.file.write_text(
            json.dumps([{"id": key, "query": one.question, **cells} for key, one in self.known.items()])
        )
        self.command("import_queries", self.file)
        self.next_night()

    def some(self):
        return self.dice.sample(KEYS, self.dice.randint(1, 4))

    def change_answers(self):
        for key in self.some():
            self.known[key].reply = self.dice.choice(REPLIES)

    def next_night(self, **request):
        self.no_query_leaves_the_alerts_without_cause()
        self.change_answers()
        self.run(**request)

    def run(self, *, everywhere=None, **request):
        said = {key: everywhere or known.reply for key, known in self.known.items()}
        self.rig.assistant.scripts = {self.known[key].question: [reply] for key, reply in said.items()}
        run = self.rig.run(leave_out_errors=True, **request)
        code, golden = run.exit_code, {key: known for key, known in self.known.items() if known.is_golden}
        answers = [
            Answer(key, one.question, one.facts, said[key]) for key, one in golden.items() if said[key] != BROKEN
        ]
        self.runs.insert(0, (run, answers))
        note(f"  run {request} exits {code}: {answers}")
        if Baseline.objects.filter(run=run).exists():
            self.locked(answers, knowingly=request.get("accept_failures"))
        elif len(answers) < len(golden):
            assert code != 0
        wrong = {answer.key for answer in answers if self.is_unaccepted(answer)}
        assert code != 0 or not wrong
        if run.staging:
            return
        assert wrong <= self.in_alerts()
        for answer in answers:
            self.count_pass(answer)
        self.no_query_leaves_the_alerts_without_cause()
        if set(said.values()) == {RIGHT}:
            assert (code, self.in_alerts()) == (0, set())

    def locked(self, answers, *, knowingly):
        assert knowingly or any(not one.misses or one in self.approved_wordings for one in answers)
        for answer in answers:
            known = self.known[answer.key]
            known.locked, known.earned, known.passes_in_a_row = answer, set(), 0

    def count_pass(self, answer):
        known = self.known[answer.key]
        known.last, known.passes_in_a_row = answer, 0 if answer.misses else known.passes_in_a_row + 1
        if known.passes_in_a_row >= 2:
            known.earned |= answer.facts

    def is_unaccepted(self, answer):
        known = self.known[answer.key]
        accepted = known.locked.misses if known.locked and known.locked.question == answer.question else set()
        return bool(answer.misses - (accepted - known.earned)) and answer not in self.approved_wordings

    def no_query_leaves_the_alerts_without_cause(self):
        before, self.alerted = self.alerted, self.in_alerts()
        for known in (self.known[key] for key in before - self.alerted):
            assert not (known.is_golden and known.last and self.is_unaccepted(known.last))

    def alerts_count_their_queries(self):
        for alert in Alert.objects.filter(resolved_at=None, type__in=["regression", "new_failure"]):
            # A finding about the whole run may come first.
            assert re.search(r"(\d+) golden", alert.message)[1] == str(len(alert.query_ids))

    def in_alerts(self):
        alerts = Alert.objects.filter(resolved_at=None).exclude(type="run_failed")
        held = [pk for alert in alerts for pk in alert.query_ids]
        return set(Query.objects.filter(pk__in=held).values_list("key", flat=True))

    def query(self, key):
        return Query.objects.get(key=key)

    def command(self, name, *arguments):
        return command(name, "--namespace", self.rig.namespace.slug, *arguments)


EVENTS = [
    Team.next_night,
    Team.everything_is_mended_for_a_while,
    Team.outage,
    Team.staging_run,
    Team.run_and_lock,
    Team.lock_a_stored_run,
    Team.lock_a_stored_run,
    Team.give_verdicts,
    Team.edit,
    Team.leave_some_out_of_one_run,
    Team.import_a_file_without_the_checks,
]


# There is time for few sequences, so each holds every event twice. Hypothesis's own state machine leaves rules out of
# each, and so missed faults that were put in on purpose. Shrinking would take many minutes.
@settings(max_examples=3, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(events=st.permutations(EVENTS * 2), dice=st.randoms(use_true_random=True))
def test_no_sequence_of_events_turns_a_failing_check_green(db, serve, tmp_path, events, dice):
    namespace = Namespace.objects.create(slug=f"team-{Namespace.objects.count()}", name="Team")
    with within(namespace):
        team = Team(Rig.connect(namespace, serve), tmp_path, dice)
        for event in events:
            note(event.__name__)
            event(team)
            team.alerts_count_their_queries()
