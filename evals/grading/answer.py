"""What every kind of check is given."""

from dataclasses import dataclass

from evals.queries.spec import QuerySpec
from evals.targets.protocol import Reply
from facts import Reading
from facts.entailment import Entail


@dataclass(frozen=True, slots=True)
class Answer:
    spec: QuerySpec
    reply: Reply
    reading: Reading
    entail: Entail
