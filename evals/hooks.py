"""What a run needs from the manuals. `evals` may not import them, so `planara_eval.apps` sets these at start-up."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from evals.domain.replies import Assistant
from evals.domain.summary import Stale
from tenants.models import Namespace


class Manuals(Protocol):
    def compare(self, namespace: Namespace) -> Iterator[None]:
        """Bring the stale flags up to date, one query at each step. It has no steps if nothing has changed."""

    def stale_facts(self, namespace: Namespace) -> list[Stale]:
        """The flags that nobody has settled, up to date."""


manuals: Manuals
open_builtin: Callable[[Namespace], AbstractAsyncContextManager[Assistant]]
