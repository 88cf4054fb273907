import json

import pytest

from core.errors import Refused
from evals.admin.targets import TargetForm
from evals.domain.replies import Question
from evals.models import Target
from evals.targets.exchange import Requester
from evals.targets.store import resolve_target

BODY = {"messages": [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "{{query}}"}]}
OVERRIDES = {"top_k": {"path": "search.top_k", "try": [4, 8]}, "prompt_note": {"path": "messages.0.content", "try": []}}


def test_a_value_goes_to_its_place_and_a_note_is_added_as_plain_text(rig):
    def sent(**values):
        return json.loads(Requester(config, frozenset(), None, values).prepare(Question("Why?")).body)

    rig.set_target(body=BODY, overrides=OVERRIDES)
    config = resolve_target().config
    body = sent(top_k=8, prompt_note="Say {{query}}.")
    assert (body["search"], body["messages"][0]["content"]) == ({"top_k": 8}, "Be kind.\n\nSay {{query}}.")
    assert sent() == {"messages": [BODY["messages"][0], {"role": "user", "content": "Why?"}]}


def test_the_form_keeps_them(rig):
    rig.set_target(body=BODY, overrides=OVERRIDES)
    shown = TargetForm(target=Target.objects.get())
    form = TargetForm({field.name: field.value() for field in shown}, target=Target.objects.get())
    assert form.is_valid() and form.values()["overrides"] == OVERRIDES


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ({"path": "top_k"}, "needs `try`"),
        ({"path": "messages.1.content", "try": [1]}, "which the request needs"),
        ({"path": "messages", "try": [1]}, "which the request needs"),
        ({"path": "messages.7.content", "try": [1]}, "no place `messages.7.content`"),
        ({"path": "messages.0.role.x", "try": [1]}, "no place"),
        ({"path": "a..b", "try": [1]}, "path"),
        ({"path": "k", "try": [[1]]}, "try"),
    ],
)
def test_one_that_cannot_be_sent_is_refused(rig, override, words):
    with pytest.raises(Refused, match=words):
        rig.set_target(body=BODY, overrides={"top_k": override})
