"""What every kind of check is given."""

from dataclasses import dataclass

from evals.domain.replies import Reply
from evals.domain.spec import QuerySpec
from facts import Reading
from facts.entailment import Entail


@dataclass(frozen=True, slots=True)
class Answer:
    spec: QuerySpec
    reply: Reply
    reading: Reading
    entail: Entail
