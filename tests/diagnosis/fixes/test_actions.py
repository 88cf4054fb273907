import inspect

import pytest

from diagnosis.fixes.actions import ACTIONS, FOR_CAUSE, HANDED_OVER
from diagnosis.fixes.actions.base import Action
from diagnosis.models import Fix


@pytest.mark.parametrize("action", ACTIONS.values())
def test_each_action_is_complete(action):
    assert not inspect.isabstract(action), f"Implement {', '.join(sorted(action.__abstractmethods__))}."
    needed = "overlay" if action.HAS_DRY_RUN else "covers"
    assert getattr(action, needed) is not getattr(Action, needed), f"Implement {needed}."
    assert set(action.EDITABLE) <= set(action.model_fields)
    assert len(action.NAME) <= Fix._meta.get_field("proposed_action").max_length


def test_no_two_actions_share_a_name():
    assert {action for actions in (*FOR_CAUSE.values(), HANDED_OVER.values()) for action in actions} == set(
        ACTIONS.values()
    )
