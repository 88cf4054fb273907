import re

from evals.reports.markdown import markdown
from tests.support.assistant import BROKEN, RIGHT, WRONG


def test_users_text_stays_inside_code_spans(rig):
    query = "@team `` <img src=x> |\n# big"
    rig.add(query)
    rig.lock()
    rig.assistant.default = "[click](https://evil.example) `4 bolts`"
    text = markdown([rig.run(label="<b>")])
    assert "- ``` @team `` <img src=x> | # big ```" in text
    outside = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", text)
    assert not set(outside) & set("@<[`")
    assert "❌ quality got worse" in text
    assert "| Golden | 1 | 0 | 0 | 1 | 0 | 0 | 0% |" in text


def test_many_regressions_still_fit_in_one_comment(rig):
    rig.add_many(120)
    rig.lock()
    rig.assistant.default = WRONG + " Then wait." * 100
    text = markdown([rig.run()])
    assert len(text) < 65_536
    assert text.count("- After:") + int(re.search(r"and (\d+) more", text)[1]) == 120


def test_a_dead_target_is_not_green(rig):
    rig.add("pump")
    rig.assistant.default = BROKEN
    assert "could not tell" in markdown([rig.run()]).splitlines()[0]


def test_a_confidence_drop_gives_the_median_that_decided_it(rig):
    rig.add("pump")
    rig.lock()
    rig.assistant.script("pump", *({"answer": RIGHT, "confidence": value} for value in (0.1, 0.6, 0.6)))
    assert "before, 0.60 after" in markdown([rig.run()])
