from django.urls import reverse

from knowledge.models import TuningVersion
from knowledge.tuning.schema import Tuning
from knowledge.tuning.versions import current_tuning
from tenants.roles import Role
from tests.support.forms import shown_in, submit

PAGE = "/admin/knowledge/tuningversion/"


def test_an_admin_edits_the_tuning_as_lines_and_can_go_back(client_as):
    client = client_as(Role.ADMIN)
    typed = {"ontology": "winterize = storing\r\n", "fault_codes": "E1 = Nowhere", "question_weight": "0"}
    page = client.post(PAGE, {"version": 0, **typed}, follow=True).text
    assert "Saved as version 1" in page
    assert "the section named for E1" in page
    first = current_tuning().tuning
    assert (first.ontology[0].term, first.retrieval.question_weight, first.retrieval.top_k) == ("winterize", 0, 5)

    client.post(PAGE, {"version": 1})
    version = reverse("admin:knowledge_tuningversion_change", args=[TuningVersion.objects.get(number=1).pk])
    assert "winterize = storing" in client.get(version).text
    assert client_as(Role.REVIEWER).post(version, {"version": 2}).status_code == 403
    client.post(version, {"version": 2})
    assert current_tuning() == (3, first)
    assert f"{PAGE}defaults/" in client.get(PAGE).text
    submit(client, f"{PAGE}defaults/")
    assert current_tuning() == (4, Tuning())


def test_a_bad_line_is_named_and_what_was_typed_stays(client_as):
    page = client_as(Role.ADMIN).post(PAGE, {"version": 0, "ontology": "a = b\nlay up", "prompt_notes": "Be brief"})
    assert "Line 2, “lay up”" in page.text
    assert "Be brief" in page.text
    assert not TuningVersion.objects.exists()


def test_a_colleagues_change_is_shown_and_not_overwritten(client_as):
    client = client_as(Role.ADMIN)
    opened = shown_in(client.get(PAGE))
    submit(client, PAGE, ontology="theirs = first")
    page = client.post(PAGE, opened | {"ontology": "mine = second"})
    assert all(text in page.text for text in ("Not saved", "theirs = first", "mine = second"))
    assert (current_tuning().version, page.context["form"]["version"].value()) == (1, "1")


def test_the_page_says_when_the_file_is_behind(client_as, settings, tmp_path, django_capture_on_commit_callbacks):
    client = client_as(Role.ADMIN)
    client.post(PAGE, {"version": 0, "top_k": 3})
    settings.PLANARA_TUNING_DIR = str(tmp_path)
    assert "does not hold this version" in client.get(PAGE).text
    with django_capture_on_commit_callbacks(execute=True):
        client.post(PAGE, {"version": 1, "top_k": 3})
    assert "does not hold this version" not in client.get(PAGE).text
