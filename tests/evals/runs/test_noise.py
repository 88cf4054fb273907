"""A target that is sometimes wrong by chance, over a week of nights."""

import random

import pytest

from tests.support.assistant import RIGHT, WRONG

NOISES = {
    "one in ten everywhere": (lambda number: 0.1, 1),
    "forty queries half the time": (lambda number: 0.5 if number % 5 == 0 else 0, 2),
}


@pytest.mark.parametrize(("chance", "tolerated"), NOISES.values(), ids=NOISES)
def test_noise_is_not_named_and_real_faults_are(rig, chance, tolerated):
    rig.add_many(200)
    dice = {f"q{number}": random.Random(number) for number in range(200)}
    broken = set()
    rig.assistant.default = lambda q: WRONG if q in broken or dice[q].random() < chance(int(q[1:])) else RIGHT
    rig.lock()
    false_regressions = calls = 0
    for _ in range(6):
        false_regressions += rig.run().results.filter(change="regression").count()
        calls += rig.assistant.calls.total()
    assert false_regressions <= tolerated
    assert calls / 1200 <= 1.5
    broken.update(f"q{number}" for number in range(20))
    assert broken <= set(rig.run().results.filter(change="regression").values_list("query__text", flat=True))
