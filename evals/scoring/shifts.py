"""Finds what changed over a whole run, by comparing today's replies with the baseline's.

If the assistant is unchanged, today's reply to a query is as likely to be the odd one as each of the baseline's. That
gives an exact permutation test, which needs few queries: five that each refuse for the first time in six are enough.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from uuid import UUID

from core.text import counted, one_line, without_bars
from evals.domain.run_findings import FindingKind, RunFinding
from evals.scoring.reply_traits import Edit, ReplyPair, Traits

# For each of a dozen tests, so independent answers give a false finding on about one night in 400 at most.
SIGNIFICANCE = 0.0002
# A figure must move in this share of the queries, and this many times as often as it moves the other way.
LEAST_SHARE, ONE_SIDED = 0.25, 3
# A shift is a symptom if an earlier finding covers this share of its queries.
SYMPTOM_SHARE = 2 / 3
# So many regressions that are refusals, and this share of the queries, show that the assistant refuses more.
CONFIRMED, CONFIRMED_SHARE = 3, 0.1
MOST_DOCUMENTS = 3
# A marked version, a year or date, or punctuation. Any other number may name a model: F150 and F250 are two manuals.
_VERSION = re.compile(
    r"(?<![a-z])(v|ver|version|rev|revision|ed|edition)[\W_]*([a-z](?![a-z])|\d+(\.\d+)*)"
    r"|(?<![a-z\d])(19|20)\d\d([-_.]?\d\d){0,2}(?![a-z\d])|[\W_]"
)


@dataclass(frozen=True)
class _Shift:
    finding: RunFinding
    query_ids: frozenset[UUID]
    # Whether it accounts for a query that got worse.
    explains: Callable[[ReplyPair], bool]


@dataclass(frozen=True)
class _Figure:
    kind: FindingKind
    trait: str
    unit: str
    # The messages for a fall and a rise. With none, that direction is no news.
    fell: str
    rose: str
    # A smaller factor or difference between two replies is no change.
    factor: float = 1.5
    gap: float = 3

    def is_below(self, low: float, high: float) -> bool:
        return high >= low * self.factor and high - low >= self.gap


_SOURCES = _Figure(
    FindingKind.SOURCES, "sources", "", "Replies have fewer sources", "Replies have more sources", factor=1, gap=1
)
_FIGURES = (
    _Figure(FindingKind.ANSWER_LENGTH, "words", " words", "Answers are shorter", "Answers are longer"),
    _Figure(FindingKind.INPUT_TOKENS, "input_tokens", "", "Fewer input tokens are used", "More input tokens are used"),
    _Figure(
        FindingKind.OUTPUT_TOKENS, "output_tokens", "", "Fewer output tokens are used", "More output tokens are used"
    ),
    _Figure(FindingKind.LATENCY, "latency_ms", " ms", "", "Replies are slower", factor=2, gap=500),
)


def find_shifts(sample: Sequence[ReplyPair], worse: Sequence[ReplyPair], rest: Iterable[ReplyPair]) -> list[RunFinding]:
    """The findings, with the one that explains most first.

    `sample` is chosen without regard to outcomes, and `worse` holds some more queries that got worse. The `rest` of
    those are only read if there is a finding to explain them.
    """
    sources = list(_figure_shifts(_SOURCES, sample))
    both = [*sample, *worse]
    found = [*_editions(both), *_documents(both, count_changed=bool(sources)), *sources]
    found += [*_model(sample), *_refusals(sample), *(one for each in _FIGURES for one in _figure_shifts(each, sample))]
    causes: list[_Shift] = []
    for shift in sorted(found, key=lambda shift: list(FindingKind).index(shift.finding.kind)):
        if cause := next((one for one in causes if _follows_from(shift, one)), None):
            cause.finding.symptoms.append(shift.finding.message)
        else:
            causes.append(shift)
    for pairs in (both, rest) if causes else ():
        for pair in pairs:
            if pair.missed and (cause := next((one for one in causes if one.explains(pair)), None)):
                cause.finding.query_ids.append(pair.query_id)
    return sorted((cause.finding for cause in causes), key=lambda finding: -len(finding.query_ids))


def chance_of(marks: Iterable[Sequence[bool]]) -> float:
    """Each row marks a query's replies, today's last. The chance of so many marks today, were each row shuffled."""
    counts, today = [1.0], 0
    for row in marks:
        if any(row) and not all(row):
            share, today = sum(row) / len(row), today + row[-1]
            counts = [a * (1 - share) + b * share for a, b in zip([*counts, 0], [0, *counts], strict=True)]
    return sum(counts[today:])


def _is_real(marks: Sequence[Sequence[bool]], *, tests: int = 1) -> bool:
    # An assistant that caches gives five equal answers at a lock, and others the next day. Those differ both ways.
    gained = sum(row[-1] and not any(row[:-1]) for row in marks)
    lost = sum(all(row[:-1]) and not row[-1] for row in marks)
    return gained >= ONE_SIDED * lost and chance_of(marks) * tests < SIGNIFICANCE


def _follows_from(shift: _Shift, cause: _Shift) -> bool:
    kind, other = shift.finding.kind, cause.finding.kind
    if kind in (other, FindingKind.MODEL, FindingKind.NEW_EDITION, FindingKind.DOCUMENT_GONE):
        return False
    return len(shift.query_ids & cause.query_ids) >= SYMPTOM_SHARE * len(shift.query_ids)


def _figure_shifts(figure: _Figure, pairs: Sequence[ReplyPair]) -> Iterator[_Shift]:
    def values(pair: ReplyPair, today: Traits) -> list[float]:
        # A lock repeats each query at once, and a cache may answer the repeats.
        before = pair.before[:1] if figure.kind == FindingKind.LATENCY else pair.before
        then = [value for one in before if (value := getattr(one, figure.trait)) is not None]
        return [*then, now] if then and (now := getattr(today, figure.trait)) is not None else []

    def moved(row: Sequence[float], falls: bool) -> bool:
        usual, now = median(row[:-1]), row[-1]
        return figure.is_below(now, usual) if falls else figure.is_below(usual, now)

    def explains(pair: ReplyPair, falls: bool) -> bool:
        if figure.kind not in (FindingKind.SOURCES, FindingKind.ANSWER_LENGTH):
            return figure.kind == FindingKind.LATENCY and pair.was_too_slow
        return any(moved(row, falls) for today in (_tonight(pair), pair.first) if (row := values(pair, today)))

    rows = {pair.query_id: row for pair in pairs if (row := values(pair, pair.first))}
    for falls, headline in ((True, figure.fell), (False, figure.rose)):
        shown = {query_id: row for query_id, row in rows.items() if moved(row, falls)}
        opposite = sum(moved(row, not falls) for row in rows.values())
        if not headline or len(shown) < max(LEAST_SHARE * len(rows), ONE_SIDED * opposite, 1):
            continue
        marks = [
            [figure.is_below(one, max(row)) if falls else figure.is_below(min(row), one) for one in row]
            for row in rows.values()
        ]
        if chance_of(marks) < SIGNIFICANCE:
            before = round(median(median(row[:-1]) for row in shown.values()))
            now = round(median(row[-1] for row in shown.values()))
            message = (
                f"{headline}: typically {now:,}{figure.unit}, {'down' if falls else 'up'} from {before:,}, "
                f"in {len(shown)} of {len(rows)} queries."
            )
            finding = RunFinding(
                kind=figure.kind, message=message, before=before, now=now, shown_by=len(shown), compared=len(rows)
            )
            yield _Shift(finding, frozenset(shown), partial(explains, falls=falls))


def _model(pairs: Sequence[ReplyPair]) -> Iterator[_Shift]:
    named = [pair for pair in pairs if pair.first.model and all(one.model for one in pair.before)]
    changed = [pair for pair in named if pair.first.model not in {one.model for one in pair.before}]
    names = Counter(pair.first.model or "" for pair in changed)
    for name, count in names.most_common(1):
        if _is_real([[one.model == name for one in (*pair.before, pair.first)] for pair in named], tests=len(names)):
            shown = [pair for pair in changed if pair.first.model == name]
            [(old, _)] = Counter(pair.before[0].model or "" for pair in shown).most_common(1)
            message = f"The model changed from {_quoted(old)} to {_quoted(name)}, in {count} of {len(named)} queries."
            finding = RunFinding(
                kind=FindingKind.MODEL, message=message, before=old, now=name, shown_by=count, compared=len(named)
            )
            yield _Shift(finding, _ids(shown), partial(_has_model, name))


def _has_model(name: str, pair: ReplyPair) -> bool:
    return _tonight(pair).model == name


def _refusals(pairs: Sequence[ReplyPair]) -> Iterator[_Shift]:
    # Reading an answer is the slow step, and one that is always the same can't be a new refusal.
    changed = [pair for pair in pairs if any(one.short_answer != _tonight(pair).short_answer for one in pair.before)]
    shown = [pair for pair in changed if _tonight(pair).declines and not _usually_declined(pair)]
    # A query that got worse has passed a test of its own, so a few of those need no other.
    is_confirmed = sum(bool(pair.missed) for pair in shown) >= max(CONFIRMED, CONFIRMED_SHARE * len(pairs))
    if is_confirmed or (shown and _is_real([[one.declines for one in (*pair.before, pair.first)] for pair in pairs])):
        before, now = sum(map(_usually_declined, pairs)), sum(_tonight(pair).declines for pair in pairs)
        finding = RunFinding(
            kind=FindingKind.REFUSALS,
            message=f"The assistant refuses more often: {now} of {len(pairs)} queries, up from {before}.",
            before=before,
            now=now,
            shown_by=len(shown),
            compared=len(pairs),
        )
        yield _Shift(finding, _ids(shown), lambda pair: _tonight(pair).declines)


def _usually_declined(pair: ReplyPair) -> bool:
    return 2 * sum(one.declines for one in pair.before) > len(pair.before)


def _editions(pairs: Sequence[ReplyPair]) -> Iterator[_Shift]:
    then = {passage for pair in pairs for one in pair.before for passage in one.passages}
    today = {passage for pair in pairs for passage in pair.first.passages}
    edited: defaultdict[str, list[tuple[ReplyPair, Edit]]] = defaultdict(list)
    for pair in pairs:
        for edit in pair.edits:
            # If both texts are in use, they are two passages that look alike.
            if edit.old_passage not in today and edit.new_passage not in then:
                edited[edit.document].append((pair, edit))
    shifts = []
    for document, edits in edited.items():
        shown = {pair.query_id: pair for pair, _ in edits}
        harmful = [edit for pair, edit in edits if pair.missed and edit.reached_answer]
        if harmful or _is_real([[False] * len(pair.before) + [True] for pair in shown.values()], tests=len(edited)):
            edit = harmful[0] if harmful else edits[0][1]
            finding = RunFinding(
                kind=FindingKind.NEW_EDITION,
                message=f"The assistant has a new edition of {_quoted(document or 'a document')}: "
                f"{_quoted(edit.old_words)} now reads {_quoted(edit.new_words)}. "
                f"Changed text is in the sources of {len(shown)} of {counted(len(pairs), 'query', 'queries')}.",
                document=document,
                before=edit.old_words,
                now=edit.new_words,
                shown_by=len(shown),
                compared=len(pairs),
            )
            shifts.append(_Shift(finding, frozenset(shown), partial(_has_edit, document)))
    yield from _largest(shifts, pairs)


def _has_edit(document: str, pair: ReplyPair) -> bool:
    return any(edit.document == document and edit.reached_answer for edit in pair.edits)


def _documents(pairs: Sequence[ReplyPair], *, count_changed: bool) -> Iterator[_Shift]:
    """The documents that no reply has any more, and those that none had before."""
    pairs = [pair for pair in pairs if all(one.documents is not None for one in (*pair.before, pair.first))]
    then = {name for pair in pairs for one in pair.before for name in one.documents or ()}
    today = {name for pair in pairs for one in (pair.first, _tonight(pair)) for name in one.documents or ()}
    lost: defaultdict[str, list[ReplyPair]] = defaultdict(list)
    gained: defaultdict[str, list[ReplyPair]] = defaultdict(list)
    for pair in pairs:
        # Where the number of sources changed, that alone accounts for the ones at the end of the longer list.
        most = min(one.sources or 0 for one in (*pair.before, pair.first)) if count_changed else None
        lists = [set((one.documents or ())[:most]) - {""} for one in (*pair.before, pair.first)]
        for name in sorted(set.intersection(*lists[:-1]) - today):
            lost[name].append(pair)
        for name in sorted(lists[-1] - then):
            gained[name].append(pair)

    def is_real(name: str, shown: Sequence[ReplyPair]) -> bool:
        # A query that got worse has passed a test of its own, and was asked several times.
        if len(shown) > 1 and name in lost and any(pair.missed for pair in shown):
            return True
        marks = [[False] * len(pair.before) + [True] for pair in shown]
        # The queries that had it in only some replies are left out, so test as if every query had been a candidate.
        return _is_real(marks, tests=len(then | today) * len(pairs))

    shifts, by_stem = [], {_stem(name): name for name in sorted(then) if _stem(name)}
    for name, shown in gained.items():
        old = by_stem.get(_stem(name), "")
        if old in lost and len(gained[name]) * 2 >= len(lost[old]) and is_real(old, lost[old]):
            message = f"The assistant has a new edition: {_quoted(name)} has taken the place of {_quoted(old)}"
            shifts.append(_document_shift(FindingKind.NEW_EDITION, message, old, name, lost.pop(old), len(pairs)))
        elif is_real(name, shown):
            message = f"A document that the baseline's replies never used, {_quoted(name)}, is now a source"
            shifts.append(_document_shift(FindingKind.DOCUMENT_NEW, message, "", name, shown, len(pairs)))
    for name, shown in lost.items():
        if is_real(name, shown):
            message = f"The document {_quoted(name)} is gone from the replies. In the baseline it was a source"
            shifts.append(_document_shift(FindingKind.DOCUMENT_GONE, message, name, "", shown, len(pairs)))
    yield from _largest(shifts, pairs)


def _document_shift(
    kind: FindingKind, message: str, old: str, new: str, shown: Sequence[ReplyPair], compared: int
) -> _Shift:
    def explains(pair: ReplyPair) -> bool:
        if old:
            return all(old in (one.documents or ()) for one in pair.before)
        return new in (_tonight(pair).documents or ())

    finding = RunFinding(
        kind=kind,
        message=f"{message} for {len(shown)} of {compared} queries.",
        document=new or old,
        before=old,
        now=new,
        shown_by=len(shown),
        compared=compared,
    )
    return _Shift(finding, _ids(shown), explains)


def _largest(shifts: list[_Shift], pairs: Sequence[ReplyPair]) -> list[_Shift]:
    """Those that explain most. A new index may change every document, and a list of all would hide the rest."""

    def size(shift: _Shift) -> tuple[int, int]:
        return sum(bool(pair.missed) and shift.explains(pair) for pair in pairs), len(shift.query_ids)

    return sorted(shifts, key=size, reverse=True)[:MOST_DOCUMENTS]


def _stem(name: str) -> str:
    """A document's name without its version: manual-v2.pdf and Manual_2024.pdf have the same."""
    return _VERSION.sub("", name.lower())


def _tonight(pair: ReplyPair) -> Traits:
    return pair.missed or pair.first


def _ids(pairs: Iterable[ReplyPair]) -> frozenset[UUID]:
    return frozenset(pair.query_id for pair in pairs)


def _quoted(text: str) -> str:
    return f"“{one_line(without_bars(text), 100)}”"
