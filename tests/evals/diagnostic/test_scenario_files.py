import json

import pytest

from core.errors import Refused
from evals.domain.spec import QuerySpec
from evals.queries.formats import FORMATS
from evals.queries.formats.base import Notes
from evals.queries.formats.rows import read_rows
from tests.support.scenarios import OVERHEATING, overheating


def read(data, name):
    return [row.spec for row in read_rows(data, filename=name, notes=Notes())]


def test_a_scenario_is_something_to_check_and_part_of_the_fingerprint():
    spec = QuerySpec(**OVERHEATING)
    assert spec.as_json() == OVERHEATING
    assert spec.has_rule_checks
    assert spec.fingerprint != QuerySpec(**overheating(spare_checks=1)).fingerprint
    assert "scenario" not in QuerySpec(query="Why?").as_json()


@pytest.mark.parametrize("format", FORMATS)
def test_a_scenario_comes_back_whole_from_every_format(format):
    steps = [{"check": ['=A1 | "x"; y?', "Öl?"], "finding": finding} for finding in ("no", "1.50", "true", "a\nb")]
    spec = QuerySpec(**overheating(steps=steps, repair="0042", telemetry={"v": 1.5, "on": True, "code": "0042"}))
    assert read(b"".join(FORMATS[format].write([spec.as_json()])), f"q.{format}") == [spec]


def test_findings_in_yaml_stay_as_typed():
    text = "- query: Dead\n  scenario:\n    diagnosis: fuse\n    telemetry: {volts: 11.5}\n    steps:\n"
    text += "    - {check: Lit, finding: no, rules_out: lamp}\n    - {check: Volts, finding: 1.50}\n"
    scenario = read(text.encode(), "q.yaml")[0].scenario
    assert [(step.finding, step.rules_out) for step in scenario.steps] == [("no", ("lamp",)), ("1.50", ())]
    assert scenario.telemetry == {"volts": 11.5}


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ({"steps": [{"check": "Lit?"}]}, "step 1, “finding”: field required"),
        ({"diagnosis": "Blocked intake."}, "step 2 rules out the diagnosis itself"),
        ({"repair_confidence": 80}, "“repair_confidence”: should be less than or equal to 1"),
        ({"spare": 1}, "“spare”: extra inputs are not permitted"),
        ({"steps": [{"check": "Lit?", "finding": "no"}] * 41}, "at most 40"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_place(scenario, message):
    with pytest.raises(Refused, match=message):
        read(json.dumps(overheating(**scenario)).encode(), "q.jsonl")


def test_a_cell_that_is_no_scenario_is_refused():
    with pytest.raises(Refused, match="row 2, column “scenario”: must be a mapping"):
        read(b"query,scenario\nWhy?,night shift\n", "q.csv")
