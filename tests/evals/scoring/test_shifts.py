import random
from itertools import product
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evals.domain.replies import Reply, Source, Usage
from evals.scoring.reply_traits import ReplyPair, edits_between, traits_of
from evals.scoring.shifts import chance_of, find_shifts

REFUSAL = "I can't help with that."


def reply(number, dice, *, top_k=4, model="small", words=30, dropped="", rename="", torque=25, refuses=0.03, slow=1):
    """From an assistant that is noisy in everything but its best source."""
    names = [f"guide-{'abcd'[number % 4]}.pdf", *(f"note-{one}.pdf" for one in dice.sample("efghijklmnop", 8))]
    text = "To fit part {} in {}, clean the seat first and then tighten the bolt to {} Nm with a hand wrench."
    sources = tuple(
        Source(
            title=name.replace("guide-a", rename or "guide-a"),
            text=text.format(number, name, torque if name == "guide-a.pdf" else 25),
        )
        for name in names
        if name != dropped
    )[: top_k + (dice.random() < 0.1)]
    answer = "Tighten it to 25 Nm" + " now" * int(words * dice.lognormvariate(0, 0.3))
    answer = REFUSAL if dice.random() < refuses else answer
    usage = Usage(100 * len(sources), len(answer.split()))
    return Reply(answer, sources=sources, model=model, usage=usage, latency_ms=int(slow * dice.uniform(300, 2000)))


def findings(seed=0, *, queries=16, answers=5, worse=(0, 4), cached=False, **changes):
    dice, pairs = random.Random(seed), []
    for number in range(queries):
        before = [reply(number, dice)] * answers if cached else [reply(number, dice) for _ in range(answers)]
        now = reply(number, dice, **changes)
        missed, edits = traits_of(now) if number in worse else None, tuple(edits_between(before, now))
        pairs.append(ReplyPair(uuid4(), tuple(map(traits_of, before)), traits_of(now), missed, edits=edits))
    return find_shifts(pairs, [], [])


@pytest.mark.parametrize(
    ("changes", "kind", "words"),
    [
        ({"top_k": 1}, "sources", "Replies have fewer sources: typically 1, down from 4, in 16 of 16 queries."),
        ({"dropped": "guide-a.pdf"}, "document_gone", "“guide-a.pdf” is gone"),
        ({"torque": 30}, "new_edition", "to 25 Nm with a hand wrench.” now reads “then tighten the bolt to 30 Nm"),
        ({"rename": "guide-a-v2"}, "new_edition", "“guide-a-v2.pdf” has taken the place of “guide-a.pdf”"),
        ({"rename": "guide-a_2024-05"}, "new_edition", "has taken the place of"),
        ({"rename": "guide-a250"}, "document_gone", "“guide-a.pdf” is gone"),
        ({"model": "large", "words": 5}, "model", "from “small” to “large”"),
        ({"refuses": 1}, "refusals", "16 of 16 queries"),
        ({"words": 2}, "answer_length", "Answers are shorter"),
    ],
)
def test_a_change_is_one_finding_that_explains_its_regressions(changes, kind, words):
    [finding] = findings(**changes)
    assert (finding.kind, len(finding.query_ids)) == (kind, 2) and words in finding.message


def test_symptoms_are_listed_under_their_cause():
    [finding] = findings(top_k=1, words=2)
    assert [symptom.partition(":")[0] for symptom in finding.symptoms] == [
        "Answers are shorter",
        "Fewer input tokens are used",
        "Fewer output tokens are used",
    ]


def test_a_few_regressions_that_are_refusals_are_a_finding():
    dice, refusal = random.Random(0), traits_of(Reply(REFUSAL))
    usual = [tuple(traits_of(Reply(reply(0, dice, refuses=0.1).answer)) for _ in range(5)) for _ in range(16)]
    pairs = [ReplyPair(uuid4(), before, before[0]) for before in usual[3:]]
    worse = [ReplyPair(uuid4(), before, refusal, refusal) for before in usual[:3]]
    assert [(one.kind, len(one.query_ids)) for one in find_shifts(pairs + worse, [], [])] == [("refusals", 3)]
    assert find_shifts(pairs + worse[:2], [], []) == []


def test_two_causes_are_two_findings():
    assert [finding.kind for finding in findings(top_k=1, model="large")] == ["sources", "model"]


def test_slow_replies_explain_no_wrong_answer():
    [finding] = findings(slow=20)
    assert (finding.kind, finding.query_ids) == ("latency", [])


@pytest.mark.parametrize("shape", [{}, {"answers": 1}, {"cached": True}, {"queries": 100}])
def test_an_unchanged_noisy_assistant_gives_no_finding(shape):
    assert [found for seed in range(25) for found in findings(seed, worse=(), **shape)] == []


@given(st.lists(st.lists(st.booleans(), min_size=2, max_size=3), max_size=5))
def test_the_chance_is_that_of_every_shuffle(marks):
    shuffles = list(product(*marks))
    as_many = sum(sum(shuffle) >= sum(row[-1] for row in marks) for shuffle in shuffles)
    assert chance_of(marks) == pytest.approx(as_many / len(shuffles))
