"""Parses a query, and ranks the candidates for it by keywords, vectors and questions, with exact codes first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from facts.languages import ENGLISH, Language, guess_language
from knowledge.documents.chunks import as_given
from knowledge.search.candidates import Candidates, Sought, is_large
from knowledge.search.corpus import IndexedChunk
from knowledge.search.entries import COUNT_BITS, MAX_COUNT
from knowledge.search.keywords import B, Scores, code_key, is_code, keys, rarity, saturated, words
from knowledge.search.overlay import Overlay
from knowledge.tuning.schema import Association, FaultCode, Retrieval, Tuning

# A part number typed with spaces has at most this many groups.
MAX_GROUPS = 4


# A code in more chunks than both of these is a model's name or a bolt's size, and counts as any other word.
COMMON_CHUNKS, COMMON_SHARE = 10, 0.02
# A rarer code may be a model's name too, so only this many of its chunks get the bonus.
LIFTED = 3
# How many of an entry's added words a chunk must hold to stand for the query's own word in full.
ENOUGH_ADDED = 2
# In a large namespace, at most this many chunks become candidates for having the query's codes or being mapped to them.
MAX_REQUIRED = 500


@dataclass(frozen=True)
class Why:
    # The three parts of the score: standard deviations above the average chunk, times the tuning's weight.
    keywords: float
    vectors: float
    questions: float
    # The rest of the score: a bonus that puts first the chunks that have the query's code or are mapped to it.
    exact: float
    words: tuple[str, ...]  # the query's, which the chunk holds
    heading_words: tuple[str, ...]  # those of them that are in its heading
    added_words: tuple[str, ...]  # the tuning's, which the chunk holds
    codes: tuple[str, ...]  # the query's, which the chunk holds
    mapped_codes: tuple[str, ...]  # the query's, which the tuning maps to this chunk
    question: str  # the nearest of the chunk's hypothetical questions


@dataclass(frozen=True)
class Hit:
    """`score` orders the hits of one search. `coverage` and `similarity` mean the same in every search."""

    chunk_id: str
    document_id: str
    document_title: str
    title: str
    page: int | None
    text: str
    pk: int | None
    rank: int  # from 1
    score: float
    coverage: float  # 0 to 1: the share of the query's terms that the chunk holds, rare ones counting for more
    similarity: float  # the cosine of the chunk's nearest piece; its scale is the embedding model's
    why: Why

    @property
    def given_id(self) -> str:
        """What an assistant, and so an expected source, calls the chunk."""
        return as_given(self.chunk_id, self.document_id)


@dataclass(frozen=True)
class SearchResults:
    query: str
    hits: list[Hit]
    terms: tuple[str, ...]  # the query's words that count, in lower case
    missing_terms: tuple[str, ...]  # those in no chunk, whatever the tuning makes of them
    codes: tuple[str, ...]  # those that are fault codes or part numbers
    associations: tuple[Association, ...]  # the entries of the tuning that applied
    fault_codes: tuple[FaultCode, ...]
    tuning_version: int | None  # None for a dry run

    def rank_of(self, *chunk_ids: str) -> int | None:
        """Of the first hit that is one of these."""
        return next((hit.rank for hit in self.hits if hit.chunk_id in chunk_ids), None)


@dataclass(frozen=True)
class QueryTerm:
    word: str
    keys: frozenset[str]  # its stem in each language of the manuals, since a query is too short to tell its own
    is_code: bool = False


@dataclass(frozen=True)
class QueryExpansion:
    """An entry of the tuning that applies: the query's terms that called for it, and the terms that it adds."""

    entry: Association | FaultCode
    cause: frozenset[str]
    text: str
    terms: tuple[QueryTerm, ...]


@dataclass(frozen=True)
class ParsedQuery:
    terms: tuple[QueryTerm, ...]
    expansions: tuple[QueryExpansion, ...]
    text: str  # what is embedded


class QueryParser:
    def __init__(self, corpus: Overlay, tuning: Tuning) -> None:
        self.corpus = corpus
        self.languages = tuple(corpus.languages) or (ENGLISH,)
        self.codes, self.associations = _tables(tuning, self.languages)

    def parse(self, query: str) -> ParsedQuery:
        terms = self.terms(query)
        held = frozenset().union(*(term.keys for term in terms))
        expansions = []
        for entry in dict.fromkeys(entry for key in sorted(held) for entry in self.associations.get(key, ())):
            needed = self.terms(entry.term)
            if needed and all(term.keys & held for term in needed):
                cause = frozenset(term.word for term in terms if any(term.keys & other.keys for other in needed))
                expansions.append(QueryExpansion(entry, cause, entry.expansion, self.terms(entry.expansion)))
        for term in terms:
            if term.is_code and (code := self.codes.get(code_key(term.word))):
                expansions.append(QueryExpansion(code, frozenset([term.word]), code.meaning, self.terms(code.meaning)))
        return ParsedQuery(terms, tuple(expansions), " ".join([query, *(added.text for added in expansions)]).strip())

    def terms(self, text: str) -> tuple[QueryTerm, ...]:
        language = guess_language(text)
        found: dict[frozenset[str], QueryTerm] = {}
        all_words = words(text)
        self.corpus.look_up(self._doubtful(all_words))
        for term in self._read(all_words):
            # A small word of the query's own language is left out, though it may be a word in another.
            if term.keys and (term.is_code or keys(term.word, language)):
                found.setdefault(term.keys, term)
        return tuple(found.values())

    def _doubtful(self, all_words: list[str]) -> Iterator[str]:
        """The keys that `_read` may look for in the manuals."""
        for at, word in enumerate(all_words):
            groups = ("".join(all_words[at : at + size + 1]).replace("-", "") for size in range(MAX_GROUPS))
            if codes := list(filter(is_code, groups)):
                yield from (word, *codes)
            if "-" in word:
                yield from _stems(word, self.languages)

    def _read(self, left: list[str]) -> Iterator[QueryTerm]:
        while left:
            size = next((size for size in range(MAX_GROUPS, 0, -1) if self._is_known_code(left[:size])), 0)
            size = min(size, len(left))
            word, left = " ".join(left[: size or 1]), left[size or 1 :]
            if size or is_code(word):
                yield QueryTerm(word, frozenset([code_key(word)]), is_code=True)
                # In “USB 3”, the word still counts by itself.
                lead = word.split()[0]
                if size > 1 and len(lead) > 1 and lead.isalpha() and lead in self.corpus:
                    yield QueryTerm(lead, _stems(lead, self.languages))
            else:
                whole = QueryTerm(word, _stems(word, self.languages))
                if "-" not in word or any(key in self.corpus for key in whole.keys):
                    yield whole
                if "-" in word:
                    yield from (QueryTerm(part, _stems(part, self.languages)) for part in word.split("-"))

    def _is_known_code(self, group: list[str]) -> bool:
        """Whether these words, put together, are a code of the tuning or the manuals: “E 102” for E-102."""
        key = "".join(group).replace("-", "")
        is_small_word = len(group[0]) > 1 and group[0] in ENGLISH.stop_words
        return key in self.codes or (not is_small_word and is_code(key) and key in self.corpus)


class Ranking:
    """Says what is `sought` for a query, and then gives the `top` of the candidates that were found."""

    def __init__(self, corpus: Overlay, parsed: ParsedQuery, settings: Retrieval) -> None:
        self.corpus, self.parsed, self.settings = corpus, parsed, settings
        self.weights = {term: settings.expansion_weight for added in parsed.expansions for term in added.terms}
        self.weights |= dict.fromkeys(parsed.terms, 1.0)
        self.rarity = {term: corpus.rarity(term.keys) for term in self.weights}
        common = max(COMMON_CHUNKS, COMMON_SHARE * corpus.size)
        codes = [term for term in parsed.terms if term.is_code and term.keys.isdisjoint(corpus.model_names)]
        self.codes = [term for term in codes if corpus.holders(term.keys) <= common]
        self.mapped = {
            added.entry.code: set(corpus.section(added.entry.section))
            for added in parsed.expansions
            if isinstance(added.entry, FaultCode) and added.entry.section
        }
        self.sought = self._sought()

    def _sought(self) -> Sought:
        stored, settings = self.corpus.corpus, self.settings
        weights = {key: weight for term, weight in self.weights.items() for key in term.keys}
        required: list[int] = []
        if is_large(stored):
            required = sorted(key for section in self.mapped.values() for key in section if key > 0)
            for _, key in sorted((stored.holders([key]), key) for term in self.codes for key in term.keys):
                if len(required) < MAX_REQUIRED and key in stored:
                    required += stored.holding(key)
        return Sought(
            text=self.parsed.text,
            weights=tuple(sorted(weights.items())),
            required=tuple(required[:MAX_REQUIRED]),
            with_vectors=settings.vector_weight > 0,
            with_questions=settings.question_weight > 0,
        )

    def top(self, found: Candidates, k: int) -> list[Hit]:
        if not len(found.chunks):
            return []
        self._score(found)
        # Stable, so that equal chunks come in the documents' order.
        order = np.argsort(-self.score, kind="stable")[:k]
        best, nearest = found.chunks[order].tolist(), found.questions[order].tolist()
        chunks = self.corpus.chunks(best)
        questions = self.corpus.question_texts(nearest) if self.sought.with_questions else {}
        return [
            self._hit(place, at + 1, chunks[best[at]], questions.get(nearest[at], ""))
            for at, place in enumerate(order.tolist())
        ]

    def _score(self, found: Candidates) -> None:
        settings, shares = self.settings, found.stands_for
        self.chunks, self.similarity = found.chunks, found.similarity
        headings, bodies, questions = (_frequencies(found, field) for field in range(3))
        columns = {key: column for column, key in enumerate(self.sought.keys)}
        zero = np.zeros(len(found.chunks), dtype=np.float32)
        self.in_heading, self.holds = {}, {}
        by_words, by_questions = zero.copy(), zero.copy()
        for term, weight in self.weights.items():
            own = sorted(columns[key] for key in term.keys)
            heading, body, asked = (field[:, own].sum(axis=1) for field in (headings, bodies, questions))
            self.in_heading[term], self.holds[term] = heading > 0, heading + body > 0
            by_words += weight * self.rarity[term] * saturated(body + settings.heading_weight * heading)
            by_questions += weight * rarity(float(shares[asked > 0].sum()), self.corpus.size) * saturated(asked)

        self.keywords = settings.keyword_weight * _standard(by_words, shares)
        self.vectors = settings.vector_weight * _standard(self.similarity, shares)
        self.asked: Scores = zero
        if self.sought.with_questions and (has := ~np.isnan(found.question_similarity)).any():
            # A chunk with no questions is judged by its own text, so that it loses nothing to those that have some.
            as_words = _standard(np.where(has, by_questions, by_words), shares)
            as_vectors = _standard(np.where(has, found.question_similarity, self.similarity), shares)
            self.asked = np.float32(settings.question_weight / 2) * (as_words + as_vectors)

        score = self.keywords + self.vectors + self.asked
        self.exact = self._tiers(score) * (np.ptp(score) + 1)
        self.score = score + self.exact

    def _tiers(self, score: Scores) -> Scores:
        tiers = np.zeros_like(score)
        for term in self.codes:
            holders = np.flatnonzero(self.holds[term])
            tiers[holders[np.argsort(-score[holders], kind="stable")[:LIFTED]]] += 1
        if self.mapped:
            tiers[np.isin(self.chunks, list(set().union(*self.mapped.values())))] += len(self.codes) + 1
        return tiers

    def _hit(self, place: int, rank: int, passage: IndexedChunk, question: str) -> Hit:
        held = [term for term, holders in self.holds.items() if holders[place]]
        why = Why(
            keywords=float(self.keywords[place]),
            vectors=float(self.vectors[place]),
            questions=float(self.asked[place]),
            exact=float(self.exact[place]),
            words=tuple(term.word for term in self.parsed.terms if term in held),
            heading_words=tuple(term.word for term in self.parsed.terms if self.in_heading[term][place]),
            added_words=tuple(term.word for term in held if term not in self.parsed.terms),
            codes=tuple(term.word for term in self.codes if term in held),
            mapped_codes=tuple(code for code, section in self.mapped.items() if self.chunks[place] in section),
            question=question,
        )
        whole = sum(self.rarity[term] for term in self.parsed.terms)
        covered = sum(self.rarity[term] * self._covers(place, term) for term in self.parsed.terms)
        return Hit(
            chunk_id=passage.chunk_id,
            document_id=passage.document_id,
            document_title=passage.document_title,
            title=passage.title,
            page=passage.page,
            text=passage.text,
            pk=passage.pk,
            rank=rank,
            score=float(self.score[place]),
            coverage=covered / whole if whole else 0.0,
            similarity=float(np.nan_to_num(self.similarity[place])),
            why=why,
        )

    def _covers(self, place: int, term: QueryTerm) -> float:
        shares = [float(self.holds[term][place])]
        for added in self.parsed.expansions:
            if term.word in added.cause:
                if isinstance(added.entry, FaultCode) and self.chunks[place] in self.mapped.get(added.entry.code, ()):
                    return 1.0
                held = sum(bool(self.holds[other][place]) for other in added.terms)
                shares.append(min(1.0, held / min(ENOUGH_ADDED, len(added.terms) or 1)))
        return max(shares)


def _stems(word: str, languages: Sequence[Language]) -> frozenset[str]:
    return frozenset(spelling[0] for language in languages if (spelling := keys(word, language)))


@lru_cache(maxsize=32)
def _tables(
    tuning: Tuning, languages: tuple[Language, ...]
) -> tuple[dict[str, FaultCode], dict[str, list[Association]]]:
    """Fault codes by their key, and associations by each of their words, so that a query meets few of them."""
    associations: dict[str, list[Association]] = {}
    for entry in tuning.ontology:
        own = {key for word in words(entry.term) for language in languages for key in keys(word, language)}
        for key in own | {code_key(entry.term)}:
            associations.setdefault(key, []).append(entry)
    return {code_key(entry.code): entry for entry in tuning.fault_codes}, associations


def _frequencies(found: Candidates, field: int) -> Scores:
    """How often each key is in each chunk's heading (0), text (1) or questions (2), allowing for their length."""
    length = found.lengths[:, field]
    usual = np.average(length, weights=found.stands_for * (length > 0)) if length.any() else 1
    counts = found.counts >> field * COUNT_BITS & MAX_COUNT
    return np.divide(counts, (1 - B + B * length / usual)[:, None], dtype=np.float32)


def _standard(scores: Scores, shares: Scores) -> Scores:
    """As standard deviations from the mean, which puts BM25 and cosines on one scale. NaN counts as the mean."""
    known = ~np.isnan(scores)
    if not known.any():
        return np.zeros_like(scores)
    values, weights = scores[known].astype(float), shares[known] / shares[known].sum(dtype=float)
    mean = float((values * weights).sum())
    deviation = float(((values - mean) ** 2 * weights).sum()) ** 0.5
    return np.nan_to_num((scores - mean) / deviation) if deviation > 1e-6 else np.zeros_like(scores)
