import pytest
import yaml
from django.db import transaction
from hypothesis import given
from hypothesis import strategies as st

from core.errors import Refused
from knowledge.models import TuningVersion
from knowledge.tuning.schema import Association, FaultCode, Tuning, read_lines, tuning_as_lines
from knowledge.tuning.versions import StaleTuning, change_tuning, current_tuning, tuning_at
from tenants.models import AuditEvent


def change(namespace, seen, **changes):
    return change_tuning(namespace=namespace, tuning=Tuning().but(**changes), expected_version=seen, actor="ann")


def test_each_change_is_a_version_made_against_the_one_before(namespace):
    assert current_tuning() == (0, Tuning())
    assert [change(namespace, 0, top_k=3), change(namespace, 1, top_k=3), change(namespace, 1, top_k=4)] == [1, 1, 2]
    with pytest.raises(StaleTuning, match="now at version 2"):
        change(namespace, 1, top_k=9)
    assert [tuning_at(number).retrieval.top_k for number in (0, 1, 2)] == [5, 3, 4]
    assert AuditEvent.objects.filter(action="tuning.changed").count() == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"question_weight": float("nan")}, "question_weight"),
        ({"keyword_weight": 0, "vector_weight": 0}, "not both be 0"),
        ({"ontology": [{"term": "?", "expansion": "drain"}]}, r"ontology\[0\].term: needs a word"),
        ({"fault_codes": [{"code": "E1"}]}, "a section or a meaning"),
        ({"fault_codes": [{"code": "E-1", "meaning": "hot"}, {"code": "e 1", "meaning": "cold"}]}, "stands twice"),
        ({"synonyms": []}, "not a known key"),
    ],
)
def test_a_bad_tuning_is_refused_by_its_field(changes, message):
    with pytest.raises(Refused, match=message):
        Tuning().but(**changes)


@pytest.mark.parametrize("text", ["lay up = store", "\r\n lay  up=store \r\n\r\n", "lay up\tstore", "lay up\t=\tstore"])
def test_lines_are_read_as_typed_or_pasted(text):
    assert read_lines("ontology", text) == [Association(term="lay up", expansion="store")]


def test_a_fault_codes_line_has_a_section_a_meaning_or_both():
    both, meaning = FaultCode(code="E1", section="A > B", meaning="hot"), FaultCode(code="E2", meaning="cold")
    assert read_lines("fault_codes", "E1 = A > B | hot\nE2 = | cold") == [both, meaning]
    assert read_lines("fault_codes", "E1\tA > B\thot\nE2\t\tcold") == [both, meaning]
    with pytest.raises(Refused, match="Line 3, “E3: hot”: “=” is missing"):
        read_lines("fault_codes", "E1 = A\n\nE3: hot")


TEXT = st.text("ab1é =|>\t\n\x85", max_size=6).map("x{}".format)


@given(st.sampled_from(["E 1", "lay-up", "a|b"]), TEXT, TEXT, st.sampled_from(["", "a = b"]))
def test_any_tuning_survives_being_edited_as_lines(name, first, second, meaning):
    tuning = Tuning().but(
        ontology=[{"term": name, "expansion": first}],
        fault_codes=[{"code": name, "section": second, "meaning": meaning}],
        prompt_notes=[first, second],
    )
    lines = tuning_as_lines(tuning)
    del lines["retrieval"]
    assert Tuning().but(**{part: read_lines(part, "\n".join(lines[part])) for part in lines}) == tuning


def test_the_file_follows_each_commit_and_keeps_a_backup(
    namespace, settings, tmp_path, django_capture_on_commit_callbacks
):
    settings.PLANARA_TUNING_DIR, file = str(tmp_path), tmp_path / "acme.yaml"
    with django_capture_on_commit_callbacks(execute=True):
        change(namespace, 0, prompt_notes=["no: yes"])
    first = file.read_text()
    assert yaml.safe_load(first)["prompt_notes"] == ["no: yes"]
    with django_capture_on_commit_callbacks(execute=True), transaction.atomic():
        change(namespace, 1, top_k=9)
        transaction.set_rollback(True)
    assert file.read_text() == first
    with django_capture_on_commit_callbacks(execute=True):
        change(namespace, 1, top_k=2)
    assert yaml.safe_load(file.read_text())["version"] == 2
    assert [backup.read_text() for backup in (tmp_path / "backups").iterdir()] == [first]


def test_a_folder_that_cannot_be_written_refuses_the_change(namespace, settings, tmp_path):
    (tmp_path / "file").touch()
    settings.PLANARA_TUNING_DIR = str(tmp_path / "file")
    with pytest.raises(Refused, match="PLANARA_TUNING_DIR"):
        change(namespace, 0, top_k=2)
    assert not TuningVersion.objects.exists()
