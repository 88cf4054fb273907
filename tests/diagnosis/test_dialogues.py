import pytest

from diagnosis.models import Fix
from tests.support.fixing import improve
from tests.support.manuals import shelve
from tests.support.outboard import SECTIONS
from tests.support.scenarios import Diagnostician


@pytest.mark.parametrize(
    ("trouble", "cause", "words"),
    [
        ({"fault": "wrong path"}, "unknown", "The path check"),
        ({"fault": "early repair"}, "unknown", "To settle it: Compare the turns"),
        ({"breaks_in_turn": 2}, "infrastructure", "400"),
    ],
)
def test_a_failed_scenario_is_not_blamed_on_the_manuals_and_gets_no_fix(rig, serve, embeddings, trouble, cause, words):
    shelve(rig.namespace, SECTIONS)
    assistant = Diagnostician(rig, serve)
    vars(assistant).update(trouble)
    rig.run()
    assistant.sessions.clear()
    printed = improve("--propose", "--json").json
    [diagnosis] = printed["diagnoses"]
    assert diagnosis["root_cause"] == cause and words in diagnosis["evidence"], diagnosis
    assert printed["fixes"] == [] and not Fix.objects.exists()
    assert not assistant.sessions
