"""What the probes found out about one failed result. It is stored with the diagnosis, and fixes are made from it."""

from enum import StrEnum

from pydantic import BaseModel, ConfigDict


class Cause(StrEnum):
    """The root causes, by priority: if several apply, the first is reported."""

    INFRASTRUCTURE = "infrastructure"
    CONFLICT = "conflict"
    GENERATION = "generation"
    WRONG_EXPECTATION = "wrong_expectation"
    CHUNKING = "chunking"
    CONTENT_GAP = "content_gap"
    FAULT_CODE = "fault_code"
    ONTOLOGY = "ontology"
    RETRIEVAL = "retrieval"
    UNKNOWN = "unknown"


def short_title(title: str) -> str:
    """The last two headings, which are the ones that tell sections apart."""
    return " > ".join(title.split(" > ")[-2:])


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class FoundChunk(Frozen):
    """A chunk, and how well it matches the query."""

    chunk_id: str
    document_id: str
    title: str = ""
    page: int | None = None
    from_ocr: bool = False
    quote: str = ""  # the sentence or row that matters
    rank: int | None = None  # in our search for the query; None if far down
    coverage: float = 0  # the share of the query's terms that it holds, rare ones counting for more
    lacks: tuple[str, ...] = ()  # the query's terms that it doesn't hold
    returned: bool | None = None  # whether it was among the target's sources; None if they don't tell

    @property
    def name(self) -> str:
        page = f", page {self.page}" if self.page else ""
        page += ", read by OCR" if self.from_ocr else ""
        if not self.title:
            return f"chunk {self.chunk_id} ({self.document_id}{page})"
        return f"“{short_title(self.title)}” ({self.document_id}{page})"


class OtherValue(Frozen):
    """A passage where the manual gives another value for the same thing."""

    place: FoundChunk
    words: str  # the manual's own: "4 bolts"
    as_fact: str  # the expected fact with the manual's value in it, which the chunk states; else `words`
    answer_agrees: bool
    is_replacement: bool = False  # the same sentence or row had the expected value when the query last passed


class Reworded(Frozen):
    """The result of asking the target again, in the manual's words."""

    query: str
    passed: bool | None  # the failed check; None if there was no answer
    error: str = ""


class MissedCheck(Frozen):
    """A failed check, and what the manuals and the sources say about it. The best chunk comes first in each list."""

    kind: str
    expected: str  # alternatives are joined by " | "
    reason: str
    cause: Cause | None = None  # this check's cause, once decided
    stated_in: tuple[FoundChunk, ...] = ()  # for an expected source, its chunks
    held_by: str = ""  # a source whose own text states it
    outdated_source: str = ""  # what the target's copy of the stating chunk says instead
    copy_was_ours: bool = False  # an earlier revision here said that too, so the target's copy is the older one
    held_before: str = ""  # a source whose text stated it when the query last passed
    returned_before: int = 0  # how many sources the target had then, if the stating chunk was one, unchanged
    conflict: OtherValue | None = None  # the stating sentence in another document, with another value
    other_values: tuple[OtherValue, ...] = ()
    split_across: tuple[FoundChunk, ...] = ()  # adjacent chunks that state it, or name its subject, only together
    row_told_nothing: str = ""  # evidence that a table row without its header was of no use to the target
    doubtful: tuple[FoundChunk, ...] = ()  # they have its value or all its words, but may not state it
    removed_from: str = ""  # the section and revision that stated it when the query last passed
    fault_code: str = ""  # the query's code, if the tuning doesn't map it to the stating chunk
    lacks_code: bool = False  # the stating chunk doesn't name that code
    echoed: bool = False  # the answer repeats the stating chunk's words, so the target had it
    reworded: Reworded | None = None


class Findings(Frozen):
    query: str
    error: str = ""  # the error that the target gave
    ungraded: str = ""  # why an answer had no verdict
    misses: tuple[MissedCheck, ...] = ()  # once decided, the one that gave the cause is first
    abstained: bool = False
    reads_tuning: bool = False  # the reply named a tuning version
    sources: int = 0
    sources_matched: int = 0  # to a chunk or a document of ours
    foreign_sources: bool = False  # they all have text, and none of it is in our documents
    same_sources: bool = False  # the same passages as when the target last answered correctly
    documents: int = 0
    missing_terms: tuple[str, ...] = ()  # the query's terms that no chunk has
    nearest: FoundChunk | None = None  # our search's best hit, if it has a word of the query
    top_k: int = 0
    tuning_version: int = 0  # in force when the run started; ranks are under it
    changes: tuple[str, ...] = ()  # since the reference, in plain words
    expansions: dict[str, str] = {}  # from the agent: a term of the query, and the chunk's words for it
    is_opinion: bool = False  # the probes left the cause open, and the agent chose it

    @property
    def miss(self) -> MissedCheck | None:
        return self.misses[0] if self.misses else None

    @property
    def place(self) -> FoundChunk | None:
        """The chunk, and so the document, that the diagnosis is about."""
        if miss := self.miss:
            others = [other.place for other in miss.other_values]
            return next(iter([*miss.stated_in, *miss.split_across, *others]), self.nearest)
        return None


class AgentStep(Frozen):
    tool: str
    given: str
    gave: str


class AgentTrace(Frozen):
    """What the agent did."""

    model: str
    tokens: int
    steps: tuple[AgentStep, ...]
    ending: str
