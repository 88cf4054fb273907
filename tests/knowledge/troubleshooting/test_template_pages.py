import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from core.errors import Refused
from knowledge.models import DiagnosticTemplate
from knowledge.troubleshooting.formats import build, read_outline, write_outline
from tenants.roles import Role
from tests.support.diagnostics import OVERHEATING, add_template, tree_of
from tests.support.forms import errors_in, shown_in, submit
from tests.support.pages import words

LIST = "/admin/knowledge/diagnostictemplate/"
SHARED = OVERHEATING.replace("no: impeller", "no: impeller, partly: thermostat")


def from_outline(text):
    return build({"name": "x", "symptoms": ["x"], "nodes": read_outline(text)})


@pytest.mark.parametrize("change", [str, lambda text: text.replace("  ", "\t").replace("\n", "\r\n\r\n")])
def test_an_outline_keeps_the_paths(change):
    outline = write_outline(tree := tree_of(SHARED))
    assert outline.count("Go to: 1") == 1
    assert from_outline(change(outline)).paths() == tree.paths()


@pytest.mark.parametrize(
    ("outline", "message"),
    [
        ("Is it hot?", "Line 1 must be"),
        ("Check: a\nIf: b", "Line 2: indent"),
        ("Check: a\n If: b\n If: c", "Line 3: the If: above it leads nowhere"),
        ("Check: a\n If: b", "The last If:"),
        ("Check: a\n Cause: b", "Line 2: nothing leads here"),
        ("Check: a\n Repair: b", "Line 2: a Repair:"),
        ("Check [top]: a\n If: b\n  Go to: top", "cycle: “top”"),
        ("Check: a\n If: b\n  Go to: fuel", "“line 1” .* no node “fuel”"),
    ],
)
def test_a_faulty_outline_is_refused_by_line(outline, message):
    with pytest.raises(Refused, match=message):
        from_outline(outline)


def test_editing_makes_a_version_unless_it_is_unchanged_or_stale(namespace, client_as):
    template, client = add_template(namespace, SHARED), client_as(Role.REVIEWER)
    url = f"{LIST}{template.pk}/edit/"
    opened = shown_in(client.get(url))
    assert "version 1, approved, unchanged" in words(submit(client, url))
    page = words(submit(client, url, outline=opened["outline"].replace("worn impeller", "torn vane")))
    assert "version 2, approved" in page and "torn vane" in page and "Go to 1: stuck thermostat" in page
    mine = opened | {"outline": opened["outline"].replace("worn impeller", "lost pin")}
    assert "torn vane" in errors_in(client.post(url, mine))["__all__"]
    taken = submit(client, f"{LIST}add/", name="Overheating", symptoms="Hot", outline="Cause: sun")
    assert "already" in errors_in(taken)["__all__"]


def test_import_approve_clear_and_retire(namespace, client_as):
    client = client_as(Role.REVIEWER)
    client.post(f"{LIST}import/", {"chosen": SimpleUploadedFile("t.yaml", OVERHEATING.encode()), "draft": "on"})
    url = f"{LIST}{DiagnosticTemplate.objects.get().pk}/"
    assert "1 diagnostic template to approve" in words(client.get("/admin/"))
    assert client_as(Role.VIEWER).post(f"{url}approve/", {"version": 1}).status_code == 403
    client.post(f"{url}approve/", {"version": 1})
    DiagnosticTemplate.approved().update(flagged_at=timezone.now(), confirmed=3, wrong=1, timed=2, timed_seconds=600)
    assert "1 diagnostic template whose success fell" in words(client.get("/admin/"))
    assert "75% of 4 5 min" in words(client.get(f"{LIST}?awaits=review"))
    client.post(f"{url}clear/")
    assert "success fell" not in words(client.get("/admin/"))
    client.post(f"{url}retire/")
    assert DiagnosticTemplate.objects.get().status == "retired"
