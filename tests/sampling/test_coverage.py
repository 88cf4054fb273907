import pytest
from django.urls import reverse

from evals.domain.spec import QuerySpec
from evals.models import Query
from evals.queries.store import create_query
from jobs.models import Task
from knowledge.models import Chunk
from sampling import coverage
from sampling.documents import sample_due
from sampling.models import Sample, Section
from tenants.roles import Role
from tests.support.revisions import publish
from tests.support.tasks import do_tasks

pytestmark = pytest.mark.usefixtures("embeddings")
PAGE = "admin:sampling_sample_changelist"


def covered(namespace):
    coverage.measure(namespace)
    states = {section.title.rpartition(" > ")[2]: section.state for section in Section.objects.all()}
    return {heading: state for heading, state in states.items() if state != "untested"}


@pytest.mark.usefixtures("any_size")
def test_a_section_is_tested_by_the_running_queries_whose_facts_it_states(namespace):
    publish(namespace)
    gap = Chunk.objects.get(title__endswith="Spark plug gap")
    for fields in [
        {"query": "What is the idle speed?", "expected_facts": ["750 rpm"], "status": "golden"},
        {"query": "Where is the gap given?", "expected_sources": [gap.chunk_id], "status": "trial"},
        {"query": "How much gear oil?", "expected_facts": ["430 mL"], "status": "pending"},
        {"query": "What is the fuel pressure?", "expected_facts": ["300 kPa"], "status": "retired"},
        {"query": "What is the oil capacity?", "expected_facts": ["9 L"], "status": "golden"},
    ]:
        create_query(namespace=namespace, spec=QuerySpec(**fields), actor="ann")
    assert covered(namespace) == {"Idle speed": "tested", "Spark plug gap": "tested", "Gear oil": "pending"}


def test_sample_here_draws_from_that_section_alone(namespace, client_as):
    Sample.objects.create(namespace=namespace, revision=publish(namespace), state="done")
    client, codes = client_as(Role.REVIEWER), Chunk.objects.get(title__endswith="Fault codes")
    client.get(reverse(PAGE))
    do_tasks()
    assert f'name="chunk" value="{codes.pk}"' in client.get(reverse(PAGE)).text
    for _ in range(2):
        assert "Waiting for a worker" in client.post(reverse(PAGE) + "?show=all", {"chunk": codes.pk}, follow=True).text
        sample_due()
        assert covered(namespace) == {"Fault codes": "pending"}
        assert Query.objects.count() == 3
    assert "Left out 3 questions" in client.get(reverse(PAGE), {"show": "pending"}).text


def test_a_section_that_is_not_there_is_refused(namespace, client_as):
    assert "no such section" in client_as(Role.REVIEWER).post(reverse(PAGE), {"chunk": "x"}, follow=True).text


def test_a_worker_measures_again_only_after_a_change_and_not_after_a_cancel(namespace, client_as):
    def page():
        return client.get(reverse(PAGE)).text

    publish(namespace)
    client = client_as(Role.REVIEWER)
    assert "Measuring coverage" in page() and not Section.objects.exists()
    do_tasks()
    assert 'pl-figure">0<' in page() and Task.objects.count() == 1
    spec = QuerySpec(query="What is the idle speed?", expected_facts=["750 rpm"], status="golden")
    create_query(namespace=namespace, spec=spec, actor="ann")
    assert "has changed since" in page()
    client.post(reverse("admin:jobs_task_cancel", args=[Task.objects.first().pk]))
    assert "Measure now" in page() and Task.objects.count() == 2
    client.post(reverse(PAGE), {"measure": "1"})
    do_tasks()
    assert 'pl-figure">1<' in page() and "has changed since" not in page()
