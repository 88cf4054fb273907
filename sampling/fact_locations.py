"""Where the manuals state a fact in answer to a question. "8 Nm" beside another bolt doesn't count."""

import heapq
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import facts
from evals.queries.spec import QuerySpec, alternatives
from knowledge.models import Chunk

# PART A chunk as statements: its sentences, and its table rows with their header.

_CELL_WALL = re.compile(r"(?<!\\)\|")
_UNDER_HEADER = re.compile(r"\|[:| ]*-[-:| ]*")


@dataclass(frozen=True)
class Statement:
    text: str
    # The line that ends in a colon, above its list or table.
    lead_in: str = ""
    # Only a table's row has one. That of a table with two columns may be blank in both.
    header: str = ""
    is_step: bool = False

    @property
    def in_context(self) -> str:
        """As Markdown that can be read alone."""
        return "\n".join(filter(None, [self.lead_in, self.header, self.header and "|---|", self.text]))


def cells(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _CELL_WALL.split(row.strip())[1:-1]]


@lru_cache(maxsize=4096)
def statements(text: str) -> tuple[Statement, ...]:
    found: list[Statement] = []
    lead_in = header = ""
    for block in text.split("\n\n"):
        lines = block.splitlines()
        if len(lines) > 2 and _UNDER_HEADER.fullmatch(lines[1].strip()):
            header, _, *rows = lines
            found += [Statement(row, lead_in, header) for row in rows]
        else:
            is_steps = bool(re.match(r"\d+[.)] ", block))
            spans = [sentence.span for sentence in facts.read(block).sentences]
            found += [Statement(" ".join(block[a:b].split()), lead_in, is_step=is_steps) for a, b in spans]
        lead_in = block if block.endswith(":") and len(lines) == 1 else ""
    return tuple(found)


def states(fact: str | tuple[str, ...], text: str, question: str) -> bool:
    return facts.check_fact(fact, _read(text), query=question).met


@lru_cache(maxsize=4096)
def terms(text: str) -> frozenset[str]:
    return frozenset(facts.terms(text))


@lru_cache(maxsize=4096)
def quantities(text: str) -> tuple[facts.Quantity, ...]:
    return tuple(facts.quantities(_read(text)))


_read = lru_cache(maxsize=1024)(facts.read)


# PART Where the manuals state a fact in answer to a question. "8 Nm" beside another bolt doesn't count.

Fact = str | tuple[str, ...]
FIELDS = ("expected_facts", "required_warnings")
CHUNKS_READ = 8
# A fact with this many words besides its value says by itself what it is about.
OWN_SUBJECT = 2
# Any other must stand among this share of the question's terms.
ABOUT = 0.4


@dataclass(frozen=True)
class Place:
    chunk: Chunk
    statement: Statement
    # The share of the question's terms that are there. Those elsewhere in the chunk count half.
    fit: float


def expectations(spec: QuerySpec) -> Iterator[tuple[str, Fact]]:
    """What a query expects of the manuals, each with its field."""
    return ((field, fact) for field in FIELDS for fact in getattr(spec, field))


class ChunkIndex:
    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.chunks = chunks
        self._holders: defaultdict[str, list[int]] = defaultdict(list)
        for at, chunk in enumerate(chunks):
            for term in terms(chunk.title) | terms(chunk.text):
                self._holders[term].append(at)

    def locate(self, question: str, fact: Fact) -> Place | None:
        """The place that best fits the question. Among equals, that of the earliest chunk."""
        wordings = alternatives(fact)
        own = frozenset().union(*map(terms, wordings))
        dimensions = {given.dimension for wording in wordings for given in quantities(wording) if given.unit}
        has_subject = any(len(_words(wording)) >= OWN_SUBJECT for wording in wordings)
        chunks = self._nearest(terms(question) | own)
        places = [place for chunk in chunks for place in places_in(chunk, question)]
        rival = 0.0
        for place in sorted(places, key=lambda place: -place.fit):
            if not has_subject and place.fit < max(ABOUT, rival):
                return None
            text = place.statement.in_context
            is_alike = any(given.dimension in dimensions for given in quantities(text))
            if (is_alike or not own.isdisjoint(terms(text))) and states(fact, _headed(place.chunk, text), question):
                return place
            # What fits the question better gives another value.
            rival = max(rival, place.fit if is_alike else 0)
        # A fact in words may run over several sentences.
        for chunk in chunks if has_subject else ():
            if len(own & terms(chunk.text)) >= OWN_SUBJECT and states(fact, _headed(chunk, chunk.text), question):
                return max(places_in(chunk, question), key=lambda p: len(own & terms(p.statement.text)), default=None)
        return None

    def _nearest(self, sought: frozenset[str]) -> list[Chunk]:
        scores: defaultdict[int, float] = defaultdict(float)
        for term in sorted(sought):
            holders = self._holders.get(term, [])
            rarity = math.log1p(len(self.chunks) / (len(holders) or 1))
            for at in holders:
                scores[at] += rarity
        return [self.chunks[at] for at in sorted(heapq.nlargest(CHUNKS_READ, scores, key=lambda at: (scores[at], -at)))]


def places_in(chunk: Chunk, question: str) -> Iterator[Place]:
    asked = terms(question)
    headed = asked & terms(chunk.title)
    anywhere = len(headed | (asked & terms(chunk.text)))
    for statement in statements(chunk.text):
        near = len(headed | (asked & terms(statement.in_context)))
        # Other rows of a table are about other things.
        yield Place(chunk, statement, (near if statement.header else (near + anywhere) / 2) / (len(asked) or 1))


def _headed(chunk: Chunk, text: str) -> str:
    return f"# {chunk.title.rpartition(' > ')[2]}\n{text}"


def _words(fact: str) -> frozenset[str]:
    values = frozenset().union(*(terms(fact[slice(*given.span)]) for given in quantities(fact)))
    return frozenset(term for term in terms(fact) - values if term.isalpha())
