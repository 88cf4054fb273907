import pytest
from django.urls import reverse
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from diagnosis import calibration as job
from diagnosis.models import Calibration
from diagnosis.question_weight import WEIGHTS, choose_weight
from evals.domain.spec import QuerySpec
from evals.queries.store import save_queries, set_status
from knowledge.models import DraftedChunk, QuestionRequest
from knowledge.search.index import add_questions
from knowledge.tuning.versions import current_tuning
from tenants.roles import Role
from tenants.scoping import within
from tests.support.assistant import command
from tests.support.locks import held
from tests.support.manuals import shelve

NAMES = [f"{first}{second}" for first in "bcdfg" for second in ("rux", "lop", "wem", "yat")]
RANKS = st.lists(st.none() | st.integers(1, 5), min_size=30, max_size=30)


@pytest.fixture
def manual(namespace, embeddings):
    """The manual calls each part by one name, and technicians by that name with a z before it."""
    sections = {name: (name, f"Tighten the {name} to {at + 10} Nm.") for at, name in enumerate(NAMES)}
    return shelve(namespace, sections)


def add_queries(namespace, prefix="z", names=NAMES, origin="import"):
    specs = [
        QuerySpec(query=f"{prefix}{name}?", expected_facts=[f"{NAMES.index(name) + 10} Nm"], status="golden")
        for name in names
    ]
    pending = [(None, spec.changed(status="pending")) for spec in specs]
    added = save_queries(namespace=namespace, edits=pending, actor="test", origin=origin)
    set_status(namespace=namespace, queries=added, status="trial", actor="test")


@pytest.fixture
def questions(namespace, manual):
    add_questions(namespace=namespace, questions={chunk: [f"z{name}?"] for name, chunk in manual.items()})


def weight():
    return current_tuning().tuning.retrieval.question_weight


def calibrate():
    return command("calibrate", "--namespace", "acme")


def test_questions_that_help_get_a_weight(namespace, questions):
    add_queries(namespace)
    assert "The questions help on these 20 queries" in calibrate().out
    outcome = Calibration.objects.get().outcome
    assert weight() == outcome.weight > 0
    assert outcome.recalls[0].at_1 < 0.3 and outcome.recalls[-1].at_1 > 0.8


def test_questions_that_add_nothing_get_zero(namespace, questions):
    add_queries(namespace, prefix="")
    assert "no clear gain" in calibrate().out and weight() == 0


def test_generated_queries_are_left_out_and_too_few_change_nothing(namespace, questions):
    add_queries(namespace, names=NAMES[:5])
    add_queries(namespace, names=NAMES[5:], origin="document")
    assert "Too few queries to choose a weight: search finds the answer to 5 of 5" in calibrate().out
    assert current_tuning().version == 0


def test_it_says_so_with_no_questions_or_no_queries(namespace, manual):
    assert "Generate them first" in calibrate().err
    add_questions(namespace=namespace, questions={manual["brux"]: ["How tight?"]})
    assert "0 of 0 queries" in calibrate().out


def test_it_runs_by_itself_once_generation_is_over_and_again_when_queries_come(namespace, questions):
    def weights():
        job.calibrate_due()
        return [calibration.outcome.weight for calibration in Calibration.objects.order_by("pk")]

    DraftedChunk.objects.create(namespace=namespace, chunk_id="brux", at=timezone.now() + job.QUIET_PERIOD)
    assert weights() == []
    DraftedChunk.objects.update(at=timezone.now() - job.QUIET_PERIOD)
    QuestionRequest.objects.create(namespace=namespace)
    assert weights() == []
    QuestionRequest.objects.update(state="done")
    assert weights() == weights() == [None]
    add_queries(namespace)
    assert weights() == weights() == [None, weight()]


def test_the_page_asks_for_one_and_shows_it(namespace, questions, client_as):
    add_queries(namespace)
    page = reverse("admin:diagnosis_calibration_changelist")
    assert client_as(Role.REVIEWER).post(page).status_code == 403
    assert "Waiting for a worker" in client_as(Role.ADMIN).post(page, follow=True).text
    job.calibrate_due()
    assert "The questions help" in client_as(Role.VIEWER).get(page).text


def test_one_lucky_query_earns_no_weight_and_harm_gets_zero():
    assert choose_weight({0: [1] * 29 + [None], 1: [1] * 30}, k=5).weight == 0
    assert choose_weight({0: [1] * 30, 1: [2] * 30}, k=5).weight == 0
    assert choose_weight({0: [2] * 30, 0.5: [1] * 30, 1: [1] * 30}, k=5).weight == 0.5


@given(st.fixed_dictionaries(dict.fromkeys(WEIGHTS, RANKS)))
def test_the_chosen_weight_never_returns_fewer_answers_than_none(ranks):
    outcome = choose_weight(ranks, k=5)
    assert sum(map(bool, ranks[outcome.weight or 0])) >= sum(map(bool, ranks[0]))


@pytest.mark.django_db(transaction=True)
def test_a_held_namespace_keeps_no_other_from_its_calibration(namespace, questions, outsider, settings):
    DraftedChunk.objects.create(namespace=namespace, chunk_id="brux", at=timezone.now() - job.QUIET_PERIOD)
    with within(outsider):
        [chunk] = shelve(outsider, {"oil": ("Oil", "Fill 2 L of oil.")}).values()
        add_questions(namespace=outsider, questions={chunk: ["How much oil?"]})
        job.request_calibration(namespace=outsider, actor="test")
    settings.PLANARA_TIMEOUT_FACTOR = 0.1
    with held(namespace):
        job.calibrate_due()
    with within(outsider):
        assert Calibration.objects.get().state == "done"
