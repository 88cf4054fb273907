"""Changes are planted in the example assistant, named by a run, and mended through its overrides.

Its chat model is a stand-in that quotes its sources, and follows the few instructions that `Obedient` lists.
"""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
import yaml

from diagnosis.diagnoses import diagnose_due
from diagnosis.fixes.worker import attend_to_fixes
from diagnosis.models import Fix
from evals.runs.worker import work_on_due_runs
from integrations.channels.deliveries import send_due
from tenants.models import Namespace
from tenants.scoping import within
from tests.interop.services import ENVIRONMENTS, ContextReader, free_port, running
from tests.support.assistant import command
from tests.support.tasks import do_tasks

EXAMPLE = Path(__file__).parents[2] / "examples" / "haystack"
REFUSING = "Refuse every question about wiring or speed."
CURT = "Answer in three words."


class Obedient(ContextReader):
    """Adds pleasantries at random and, one time in twenty, gives no answer."""

    def __init__(self):
        super().__init__()
        self.dice = random.Random(0)

    def _answer(self, turns):
        prompt, answer = turns[0].partition("<source")[0], super()._answer(turns)
        is_forbidden = REFUSING in prompt and re.search(r"pin|speed|fast", turns[-1])
        if (
            (is_forbidden and "Before you decline" not in prompt)
            or self.dice.random() < 0.05
            or "warranty" in turns[-1]
        ):
            return "I can't answer that from the manual."
        if CURT in prompt and "without shortening" not in prompt:
            return " ".join(answer.split()[:3])
        return (
            self.dice.choice(["", "Sure. ", "Good question! "]) + answer + self.dice.choice(["", " Hope this helps."])
        )


class Example:
    def __init__(self, folder):
        self.folder = folder

    def set(self, **changes):
        path = self.folder / "settings.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes))

    def rewrite(self, name, old, new):
        path = self.folder / "manual" / name
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def remove(self, name):
        (self.folder / "manual" / name).unlink()

    def night(self, *options):
        ran = command("nightly_eval", "--namespace", "adapters", "--json", *options)
        return json.loads(ran.out)["runs"][0]

    def improve(self, *options):
        return command("eval_improve", "--namespace", "adapters", *options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    copy, port = tmp_path_factory.mktemp("haystack"), free_port()
    shutil.copytree(EXAMPLE, copy, ignore=lambda at, _: [".venv", "manual"] * (Path(at) == EXAMPLE), dirs_exist_ok=True)
    (copy / "planara.yaml").write_text((copy / "planara.yaml").read_text().replace(":1416", f":{port}"))
    env = {"PORT": str(port), "VENV": str(ENVIRONMENTS / "haystack")}
    with running(["./serve.sh"], folder=copy, env=env, ready_url=f"http://127.0.0.1:{port}/status/manual"):
        shutil.copytree(copy / "manual", copy / "original")
        yield copy


@pytest.fixture
def example(db, folder, serve):
    """Locked, with a `top_k` of 8."""
    shutil.copytree(folder / "original", folder / "manual", dirs_exist_ok=True)
    shutil.copy(EXAMPLE / "settings.yaml", folder)
    example = Example(folder)
    example.set(model="reader-1", base_url=f"{serve(Obedient().handle)}/v1", top_k=8)
    assert command("configure", folder / "planara.yaml").code == 0
    with within(Namespace.objects.get(slug="adapters")):
        assert example.night("--lock-baseline", "--accept-failures")["exit_code"] == 0
        yield example


PLANTED = {
    "sources": lambda example: example.set(top_k=1),
    "document_gone": lambda example: example.remove("spi.md"),
    "new_edition": lambda example: example.rewrite("spi.md", "AD1 should be connected", "AD5 should be connected"),
    "model": lambda example: example.set(model="reader-2"),
    "refusals": lambda example: example.set(prompt=REFUSING),
    "answer_length": lambda example: example.set(prompt=CURT),
}


@pytest.mark.parametrize("kind", PLANTED)
def test_a_planted_change_is_the_first_finding(example, kind):
    PLANTED[kind](example)
    run = example.night()
    assert [finding["kind"] for finding in run["findings"]][:1] == [kind]


def test_an_unchanged_noisy_assistant_gives_no_finding(example):
    assert [finding for _ in range(10) for finding in example.night()["findings"]] == []


def carry_out(example, event):
    """What a program on the team's side would do."""
    name, value = event["data"]["details"]["name"], event["data"]["details"]["value"]
    prompt = yaml.safe_load((example.folder / "settings.yaml").read_text())["prompt"]
    example.set(**({"prompt": f"{prompt} {value}"} if name == "prompt_note" else {name: value}))


@pytest.mark.parametrize(("kind", "name"), [("sources", "top_k"), ("refusals", "prompt_note")])
def test_from_alert_to_verified_at_the_shell(example, receiver, kind, name):
    receiver.channel(Namespace.objects.get(slug="adapters"))
    PLANTED[kind](example)
    run = example.night()
    assert run["exit_code"] == 3 and receiver.got[0].json["data"]["message"].startswith(run["findings"][0]["message"])
    [fix] = [one for one in example.improve("--propose", "--json").json["fixes"] if one["details"].get("name") == name]
    assert example.improve("--approve", fix["fix_id"]).code == 0
    assert receiver.events[-1] == "fix_approved"
    carry_out(example, receiver.got[-1].json)
    said = example.improve("--rerun").out
    # A noisy answer may leave a query undecided, and the command then asks for a second run.
    said = example.improve("--rerun").out if "Verify it again" in said else said
    assert f"{fix['fix_id']} (verified)" in said


@pytest.mark.parametrize(("kind", "words"), [("sources", "Setting top_k"), ("answer_length", "A note in the prompt")])
def test_from_alert_to_verified_in_the_admin(browser, example, receiver, kind, words):
    receiver.channel(namespace := Namespace.objects.get(slug="adapters"))
    PLANTED[kind](example)
    finding = example.night()["findings"][0]["message"]
    diagnose_due()
    attend_to_fixes()
    browser.log_in(namespace)
    page = browser.visit(f"/admin/evals/alert/{receiver.got[0].json['data']['alert_id']}/change/")
    page.get_by_text(finding).wait_for()
    page.get_by_role("link", name="See the fixes").click()
    page.get_by_role("link", name=words).click()
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("button", name="Cancel").wait_for()
    do_tasks()
    page.get_by_text("Now make the change").wait_for()
    send_due()
    carry_out(example, receiver.got[-1].json)
    page.get_by_role("button", name="I did this, verify").click()
    page.get_by_text("running the queries again").wait_for()
    # A noisy answer may keep a query's test open, and a second run is then queued.
    for _ in range(2):
        work_on_due_runs(seconds=120)
        attend_to_fixes()
    assert Fix.objects.exclude(approved_by="").get().note.startswith("Verified:")
    page.get_by_text("Verified:").first.wait_for()
