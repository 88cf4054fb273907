"""`adjust_retrieval`: changes how many chunks search returns, or how it weighs them."""

from collections.abc import Iterator, Sequence
from typing import Self

from diagnosis.causes.manuals import Manuals
from diagnosis.fixes.actions.base import Case, TuningAction, Values
from diagnosis.fixes.actions.wording import home
from knowledge.tuning.document import Retrieval, Tuning
from tenants.errors import Refused

# More than this would bury the passage in a prompt.
MOST_CHUNKS = 10


class AdjustRetrieval(TuningAction):
    NAME = "adjust_retrieval"
    EDITABLE = tuple(Retrieval.model_fields)

    top_k: int | None = None
    keyword_weight: float | None = None
    vector_weight: float | None = None
    heading_weight: float | None = None
    expansion_weight: float | None = None
    question_weight: float | None = None

    @classmethod
    def draft(cls, case: Case, others: Sequence[Case], manuals: Manuals) -> Iterator[Self]:
        if case.miss.outdated_source:
            raise Refused("The target's copy of the manual is out of date. Have it index the current one.")
        place, _ = home(case, manuals)
        now, usual = dict(manuals.tuning.retrieval), dict(Retrieval())
        # The question weight is calibration's to set.
        strayed = {name: usual[name] for name in now if now[name] != usual[name] and name != "question_weight"}
        changes = [{name: value} for name, value in strayed.items()] + [strayed] * (len(strayed) > 1)
        if place.rank and now["top_k"] < place.rank <= MOST_CHUNKS:
            changes.append({"top_k": place.rank})
        for name in ("keyword_weight", "vector_weight", "heading_weight"):
            changes += [{name: min(now[name] * factor, 10)} for factor in (1.5, 0.5, 3) if now[name]]
        yield from (cls(**change) for change in changes)

    @property
    def _settings(self) -> str:
        return ", ".join(f"{name} = {value:g}" for name, value in self.details.items())

    def describe(self, case: Case) -> str:
        return f"The passage shares the query's terms, but search passes it over. It does better with {self._settings}."

    def instruction(self) -> str:
        return f"In the assistant's search, make the change that matches {self._settings}."

    def wanted(self) -> Values:
        return self.details

    def read_in(self, tuning: Tuning) -> Values:
        return {name: getattr(tuning.retrieval, name) for name in self.details}

    def put(self, values: Values, tuning: Tuning) -> Tuning:
        return tuning.but(**values)
