"""Scores every chunk for one query, by keywords, vectors and questions, with exact codes first."""

import numpy as np

from integrations.provider.embeddings import Vectors
from knowledge.search.corpus import Corpus, Questions
from knowledge.search.keywords import Scores, bm25, rarity
from knowledge.search.parsing import Parsed, Term
from knowledge.search.results import Hit, Why
from knowledge.tuning.document import FaultCode, Retrieval

# A code in more chunks than both of these is a model's name or a bolt's size, and counts as any other word.
COMMON_CHUNKS, COMMON_SHARE = 10, 0.02
# A rarer one may be a model's name too, so only so many of its chunks go first, and the answer is never far behind.
LIFTED = 3
# How many of an entry's added words a chunk must hold to stand for the query's own word in full.
ENOUGH_ADDED = 2


class Ranking:
    def __init__(
        self, corpus: Corpus, questions: Questions | None, parsed: Parsed, vector: Vectors, settings: Retrieval
    ) -> None:
        self.corpus, self.questions, self.parsed, self.vector = corpus, questions, parsed, vector
        self.zero = zero = np.zeros(len(corpus.passages), dtype=np.float32)
        weights = {term: settings.expansion_weight for added in parsed.expansions for term in added.terms}
        weights |= dict.fromkeys(parsed.terms, 1.0)

        self.in_heading, self.holds, self.rarity = {}, {}, {}
        by_words, by_questions = zero.copy(), zero.copy()
        for term, weight in weights.items():
            heading, body = corpus.headings.frequency(term.keys), corpus.bodies.frequency(term.keys)
            self.in_heading[term], self.holds[term] = heading > 0, heading + body > 0
            self.rarity[term] = rarity(heading + body)
            by_words += weight * bm25(body + settings.heading_weight * heading)
            if questions:
                by_questions += weight * bm25(questions.field.frequency(term.keys))

        self.similarity = corpus.matrix.nearest(vector)
        self.keywords = settings.keyword_weight * _standard(by_words)
        self.vectors = settings.vector_weight * _standard(self.similarity)
        self.asked: Scores = zero
        if questions and questions.texts:
            nearest = questions.matrix.nearest(vector)
            # A chunk with no questions is judged by its own text, so that it loses nothing to those that have some.
            has = ~np.isnan(nearest)
            as_words = _standard(np.where(has, by_questions, by_words))
            as_vectors = _standard(np.where(has, nearest, self.similarity))
            self.asked = np.float32(settings.question_weight / 2) * (as_words + as_vectors)

        score = self.keywords + self.vectors + self.asked
        self.exact = self._tiers(score) * (np.ptp(score) + 1)
        self.score = score + self.exact

    def _tiers(self, score: Scores) -> Scores:
        common = max(COMMON_CHUNKS, COMMON_SHARE * len(self.zero))
        codes = [term for term in self.parsed.terms if term.is_code and term.keys.isdisjoint(self.corpus.model_names)]
        self.codes = [term for term in codes if self.holds[term].sum() <= common]
        self.mapped = {
            added.entry.code: set(self.corpus.section(added.entry.section))
            for added in self.parsed.expansions
            if isinstance(added.entry, FaultCode) and added.entry.section
        }
        tiers = self.zero.copy()
        for term in self.codes:
            holders = np.flatnonzero(self.holds[term])
            tiers[holders[np.argsort(-score[holders], kind="stable")[:LIFTED]]] += 1
        tiers[list(set().union(*self.mapped.values()))] += len(self.codes) + 1
        return tiers

    def top(self, k: int) -> list[Hit]:
        # Stable, so that equal chunks come in the documents' order.
        order = np.argsort(-self.score, kind="stable")[:k]
        return [self._hit(place, rank) for rank, place in enumerate(order.tolist(), start=1)]

    def _hit(self, place: int, rank: int) -> Hit:
        passage = self.corpus.passages[place]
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
            mapped_codes=tuple(code for code, places in self.mapped.items() if place in places),
            question=self.questions.nearest_text(place, self.vector) if self.questions else "",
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

    def _covers(self, place: int, term: Term) -> float:
        shares = [float(self.holds[term][place])]
        for added in self.parsed.expansions:
            if term.word in added.cause:
                if isinstance(added.entry, FaultCode) and place in self.mapped.get(added.entry.code, ()):
                    return 1.0
                held = sum(bool(self.holds[other][place]) for other in added.terms)
                shares.append(min(1.0, held / min(ENOUGH_ADDED, len(added.terms) or 1)))
        return max(shares)


def _standard(scores: Scores) -> Scores:
    """As standard deviations from the mean, which puts BM25 and cosines on one scale. NaN counts as the mean."""
    known = scores[~np.isnan(scores)]
    if not len(known) or known.std() < 1e-6:
        return np.zeros_like(scores)
    return np.nan_to_num((scores - known.mean()) / known.std())
