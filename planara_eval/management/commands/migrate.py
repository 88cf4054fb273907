"""Django's `migrate`, several times quicker.

After each operation, Django builds the classes of all related models again. Every table here is related to the
namespace, so that is nine tenths of the work. An addition changes no other table, so it needs only its own model.
"""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from django.core.management.commands import migrate
from django.db.migrations.state import ProjectState

ADDITIONS = ("add_model", "add_field", "add_index", "add_constraint")


class Command(migrate.Command):
    def handle(self, *args: Any, **options: Any) -> None:
        with ExitStack() as undo:
            for name in ADDITIONS:
                add = getattr(ProjectState, name)
                undo.callback(setattr, ProjectState, name, add)
                setattr(ProjectState, name, _building_one_model(add))
            super().handle(*args, **options)


def _building_one_model(add: Callable[..., None]) -> Callable[..., None]:
    def adding(state: Any, *args: Any, **kwargs: Any) -> None:
        # So Django builds every model again before it hands them to a RunPython.
        state.is_delayed = True
        state._find_reload_model = lambda app_label, model_name, delay: {(app_label, model_name)}
        try:
            add(state, *args, **kwargs)
        finally:
            del state._find_reload_model

    return adding
