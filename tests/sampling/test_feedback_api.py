from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from evals.domain.spec import QuerySpec
from evals.models import Query, Revision
from evals.queries.store import create_query, edit_query
from sampling.models import Complaint, Feedback
from tenants.roles import Role, Scope
from tests.support.api import client_with, new_key

URL = "/api/v1/feedback"
DOWN = {"id": "a", "query": "How much oil?", "answer": "9 L", "rating": "down", "comment": "It overflowed"}


@pytest.fixture
def post(api_as):
    client = api_as(Scope.FEEDBACK)
    return lambda body=None, **changes: client.post(URL, DOWN | changes if body is None else body)


def test_a_thumbs_down_makes_a_pending_query_that_expects_nothing(post):
    reply, query = post(), Query.objects.get()
    assert (reply.status_code, reply.json()) == (201, {"id": "a", "created": True, "query_id": str(query.pk)})
    assert query.content == {"query": "How much oil?", "status": "pending", "type": "troubleshooting"}
    assert list(query.feedback.values_list("rejected_answer", "comment")) == [("9 L", "It overflowed")]


def test_an_id_counts_once_in_each_namespace(post, api_as, outsider):
    first, again = post(id=7), post(id="7", query="Something else?")
    assert (again.status_code, again.json()) == (200, first.json() | {"created": False})
    assert api_as(where=outsider).post(URL, DOWN | {"id": 7}).status_code == 201
    assert (Query.objects.count(), Feedback.objects.count()) == (1, 1)


def test_a_thumbs_up_makes_no_query_and_keeps_no_text(post):
    assert [post(rating=" UP").status_code for _ in range(2)] == [201, 200]
    assert (Query.objects.count(), Feedback.objects.get().question) == (0, "")


def test_the_same_question_raises_a_count_even_after_rewording(post):
    post()
    query = Query.objects.get()
    edit_query(query=query, spec=query.spec.changed(query="What is the oil capacity?"), actor="ann")
    for wording in ("how  much OIL", " How much oil ?!", "How much\noil…", "how much oil,"):
        post(id=wording, query=wording)
    assert Query.objects.get().feedback.count() == 5


@pytest.mark.parametrize("status", ["pending", "trial", "golden", "retired"])
@pytest.mark.parametrize("question", ["How much oil?", "Is 800-555-0199 the hotline?"])
def test_a_query_that_is_there_already_is_counted_and_left_alone(post, namespace, status, question):
    spec = QuerySpec(id="own", query=question, expected_facts=["yes"], status=status)
    create_query(namespace=namespace, spec=spec, actor="ann")
    post(query=question.upper())
    assert (Query.objects.get().spec, Query.objects.get().feedback.count()) == (spec, 1)


def test_nothing_stored_holds_an_address_or_a_number(post):
    text = "E-42, says bob@acme.example on 415-555-0132"
    post(id="bob@acme.example/1", query=text, answer=text, comment=text)
    assert Query.objects.get().text == "E-42, says [email] on [phone]"
    stored = str([list(model.objects.values()) for model in (Feedback, Query, Revision, Complaint)])
    assert "bob@" not in stored and "555-0132" not in stored


def test_a_batch_is_a_list_or_an_object(post):
    batch = [DOWN, DOWN, DOWN | {"id": "b"}]
    reply = post(batch)
    assert (reply.status_code, [row["created"] for row in reply.json()["results"]]) == (201, [True, False, True])
    assert (post({"feedback": batch}).status_code, Query.objects.get().feedback.count()) == (200, 2)


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (DOWN | {"rating": "meh"}, "rating"),
        (DOWN | {"query": " \n"}, "query"),
        (DOWN | {"query": "x" * 10_001}, "query"),
        (DOWN | {"id": None}, "id"),
        (DOWN | {"answer": {"text": "x"}}, "answer"),
        ([DOWN, DOWN | {"rating": None}], "feedback[1].rating"),
        ([], "feedback"),
        ([DOWN] * 501, "feedback"),
        (DOWN | {"query": "\x1f"}, "query"),
    ],
)
def test_bad_input_names_the_field_and_stores_nothing(post, body, field):
    reply = post(body)
    assert (reply.status_code, list(reply.json()["fields"]), Feedback.objects.count()) == (400, [field], 0)


def test_it_takes_the_feedback_scope(api_as):
    assert api_as(Scope.READ).post(URL, DOWN).status_code == 403


@pytest.mark.django_db(transaction=True)
def test_concurrent_posts_leave_exact_counts(namespace):
    key = new_key(namespace)

    def client(number):
        # All ask the same questions at once, and two clients share each id.
        bodies = [
            DOWN | {"id": f"{number // 2} {fault}", "query": f"Fault {fault}" + "?" * number} for fault in range(5)
        ]
        try:
            return [client_with(key).post(URL, body).status_code for body in bodies]
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        codes = Counter(code for some in pool.map(client, range(6)) for code in some)
    assert codes == {201: 15, 200: 15}
    assert [query.feedback.count() for query in Query.objects.all()] == [3] * 5


def test_a_thumbs_down_on_a_follow_up_keeps_its_masked_history_tags_and_trace(post, client_as):
    log = [
        {"role": "user", "content": [{"type": "text", "text": "I am bob@example.com. Front oil?"}]},
        {"role": "tool", "content": "{}"},
        {"role": "assistant", "content": "2 L", "id": "m1"},
        {"role": "user", "content": "And the rear?"},
        {"role": "assistant", "content": "9 L"},
    ]
    post(query="And the rear?", history=log, tags=["f150", "bob@example.com"], trace_id="4bf92f3577b34da6")
    history = [{"role": "user", "content": "I am [email]. Front oil?"}, {"role": "assistant", "content": "2 L"}]
    report, content = Feedback.objects.get(), Query.objects.get().content
    assert (report.history, report.tags) == (content["history"], content["tags"]) == (history, ["f150", "[email]"])
    page = client_as(Role.REVIEWER).get("/admin/sampling/inbox/").text
    assert "Front oil?" in page and "Trace 4bf92f3577b34da6" in page


def test_one_follow_up_after_two_histories_is_two_queries(post):
    for number, earlier in enumerate(["Front oil?", "Front tyre?", "front oil"]):
        post(id=number, query="And the rear?", history=[earlier])
    assert Query.objects.count() == 2


def test_a_bad_turn_is_named(post):
    reply = post(history=[{"role": "user"}])
    assert reply.status_code == 400 and "history[0]" in reply.text
