import json
import random

import pytest
from django.core.management import CommandError, call_command

from core.errors import Refused
from knowledge.models import DiagnosticTemplate
from knowledge.troubleshooting.formats import build, read_trees
from knowledge.troubleshooting.templates import approve, retire
from knowledge.troubleshooting.tree import Condition, Path, PathStep, example_telemetry
from tests.support.diagnostics import OVERHEATING, add_template, tree_of

CHART = {
    "name": "lamp",
    "problem_description": "The lamp is dark.",
    "nodes": {
        "3": {"label": "Bulb", "terminal": True, "utterance": "Change the bulb."},
        "2": {"label": "Old?", "terminal": False, "utterance": "Is the bulb old? "},
        "1": {"label": "Power?", "terminal": False, "utterance": "Is there power?"},
        "4": {"label": "Fuse", "terminal": True, "utterance": "Change the fuse."},
    },
    "edges": {"1": {"yes": "2", "no": 4}, "2": {"yes": "3"}},
}


def test_a_path_says_what_each_finding_rules_out():
    assert tree_of().paths()[1] == Path(
        (
            PathStep("Is pilot water flowing?", "No water comes out.", ("stuck thermostat",)),
            PathStep("Is the intake blocked?", "no", ("blocked intake",)),
        ),
        "worn impeller",
        "Replace the impeller.",
    )


def test_a_chart_may_have_a_single_branch_and_its_start_anywhere():
    [tree] = read_trees(json.dumps(CHART).encode(), filename="x.json")
    assert [([step.check for step in path.steps], path.cause) for path in tree.paths()] == [
        (["Is there power?", "Is the bulb old?"], "Bulb"),
        (["Is there power?"], "Fuse"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("no: impeller", "no: impeller, maybe: pilot", "cycle: .*“intake”"),
        ("no: impeller", "no: impeler", "“no” of “intake” .* dangling .* “impeler”"),
        (", no: impeller", "", "No finding leads to “impeller”"),
        ("{yes: blocked, no: impeller}", "{}", "“intake” .* leads nowhere"),
        ("no: impeller", "no: impeller, No.: blocked", "“no” twice"),
        ("> 100", "> hot", "needs a plain number"),
        ("symptoms:", "symtoms:", "symptoms: Field required"),
        ("cause: worn impeller, ", "", "“impeller” must be either"),
    ],
)
def test_a_fault_is_refused_by_name(old, new, message):
    with pytest.raises(Refused, match=f"t.yaml: .*{message}"):
        tree_of(OVERHEATING.replace(old, new))


def ladder(length, findings):
    nodes = [
        {"id": str(n), "check": f"{n}?", "findings": [{"finding": one, "then": str(n + 1)} for one in findings]}
        for n in range(length)
    ]
    return {"name": "x", "symptoms": ["x"], "nodes": [*nodes, {"id": str(length), "cause": "c"}]}


def test_limits_are_met_without_listing_the_paths():
    with pytest.raises(Refused, match="1,000 paths"):
        build(ladder(400, "ab"))
    with pytest.raises(Refused, match="40 checks"):
        build(ladder(41, "a"))


def test_with_shared_nodes_each_path_rules_out_every_cause_but_its_own():
    chance = random.Random(1)
    for _ in range(50):
        nodes = [{"id": str(n), "check": f"{n}?", "findings": []} for n in range(6)]
        nodes += [{"id": str(n), "cause": f"cause {chance.randrange(4)}"} for n in range(6, 11)]
        edges = [(chance.randrange(min(n, 6)), n) for n in range(1, 11)]
        for start, end in edges + [(n, chance.randrange(n + 1, 11)) for n in range(6)]:
            nodes[start]["findings"].append({"finding": str(chance.random()), "then": str(end)})
        tree = build({"name": "x", "symptoms": ["x"], "nodes": nodes})
        for path in tree.paths():
            dropped = [cause for step in path.steps for cause in step.rules_out]
            assert sorted([*dropped, path.cause]) == sorted(tree.candidates(tree.start))


def test_conditions():
    conditions = [Condition.read(text) for text in ("volts>12", "volts < 12.2", "gear == Neutral", "rpm ≥ 600")]
    assert all(one.holds(example_telemetry(conditions)) for one in conditions)
    assert [one.holds({"volts": "12.5", "gear": "neutral"}) for one in conditions] == [True, False, True, None]


def test_import_is_repeatable_and_all_or_nothing(namespace, tmp_path, capsys):
    good, bad = tmp_path / "a.yaml", tmp_path / "b.json"
    good.write_text(OVERHEATING)
    bad.write_text(json.dumps(CHART | {"edges": {"1": {"yes": "9"}, "2": {"yes": "3"}}}))
    with pytest.raises(CommandError, match=r"b\.json: .*dangling"):
        call_command("import_templates", "--namespace", namespace.slug, good, bad)
    assert not DiagnosticTemplate.objects.exists()
    for _ in range(2):
        call_command("import_templates", "--namespace", namespace.slug, good)
    assert capsys.readouterr().out.splitlines() == [
        "overheating: version 1, approved (3 paths)",
        "overheating: version 1, approved, unchanged (3 paths)",
    ]


def test_a_draft_waits_beside_the_approved_version_and_retired_stays_retired(namespace):
    add_template(namespace)
    template = add_template(namespace, draft=True, symptoms=["Too hot"])
    assert (template.version.number, template.latest.number, template.status) == (1, 2, "approved")
    approve(template=template, number=2, actor="ann")
    assert DiagnosticTemplate.approved().get().tree.symptoms == ("Too hot",)
    retire(template=template, actor="ann")
    assert add_template(namespace, symptoms=["Very hot"]).status == "retired"
