"""The technician's side: what to say after each reply, and when the conversation is over."""

from dataclasses import dataclass, field, replace

from evals.grading.diagnostic.moves import Kind, Move, Reader
from evals.queries.spec import Scenario
from evals.targets.protocol import Exchange, Reply

NOT_KNOWN = "not known"
GO_ON = "What should I check or do next?"
# Beyond the steps, the spare checks and the repair: room to see what else goes wrong after a first mistake.
EXTRA_TURNS = 4


@dataclass(frozen=True, slots=True)
class Heard:
    """One reply, and where the diagnosis stood when it came."""

    number: int
    exchange: Exchange
    move: Move
    # The steps whose findings had been given.
    done: frozenset[int]


@dataclass
class Conversation:
    scenario: Scenario
    symptom: str
    turns: list[Heard] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.reader = Reader(self.scenario, self.symptom)
        self._done: frozenset[int] = frozenset()
        # None once it is over.
        self.to_say: str | None = self.symptom

    @property
    def max_turns(self) -> int:
        return len(self.scenario.steps) + self.scenario.spare_checks + 1 + EXTRA_TURNS

    def hear(self, exchange: Exchange) -> None:
        move = self.reader.move(exchange.answer, exchange.diagnostic, done=self._done)
        is_stuck = move.kind is Kind.NEITHER and self.to_say == GO_ON
        self.turns.append(Heard(len(self.turns) + 1, exchange, move, self._done))
        if move.kind is Kind.REPAIR or is_stuck or len(self.turns) >= self.max_turns:
            self.to_say = None
        elif move.step is not None:
            self._done |= {move.step}
            self.to_say = self.scenario.steps[move.step].finding
        else:
            self.to_say = NOT_KNOWN if move.kind is Kind.CHECK else GO_ON


def replayed(scenario: Scenario, symptom: str, exchanges: tuple[Exchange, ...]) -> Conversation | None:
    """None if this scenario would have led to another conversation, of which the stored one says nothing."""
    conversation = Conversation(scenario, symptom)
    for exchange in exchanges:
        if conversation.to_say is None:
            break
        if conversation.turns and exchange.sent != conversation.to_say:
            return None
        conversation.hear(exchange)
    return conversation if conversation.to_say is None else None


def as_one(said: list[tuple[str, Reply]]) -> Reply:
    """The last reply, with every turn. Its latency is the slowest turn's, and its sources are those of all."""
    replies = [reply for _, reply in said]
    last = replies[-1]
    return replace(
        last,
        error=last.error and (f"In turn {len(said)}: {last.error}" if len(said) > 1 else last.error),
        latency_ms=max((reply.latency_ms for reply in replies if reply.latency_ms is not None), default=None),
        sources=tuple(dict.fromkeys(source for reply in replies for source in reply.sources)),
        issued_session="",
        turns=tuple(Exchange(sent, reply.answer, reply.diagnostic) for sent, reply in said),
    )
