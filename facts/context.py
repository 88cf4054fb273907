"""What a sentence may leave unsaid, because its heading, its neighbour or the query says it."""

import itertools
from dataclasses import dataclass
from functools import cached_property, lru_cache

from facts.binding import Binding
from facts.claims import LONGEST_FACT, Term, aside, parse
from facts.languages import Language, wordset
from facts.markup import plain
from facts.quantities import Unit, unit_named
from facts.sentences import Sentence
from facts.tokens import CODE, MARK, Token, tokenize
from facts.values import is_same
from facts.vocabulary import CORRECTIONS, GENERIC, PARTS, key_of, keys

_DEEPEST = 4
_ASKS_YES_OR_NO = wordset("should shall can could may must do does is are will would")
_LIST_WORDS = keys("use following thing mistake common")


@dataclass(frozen=True, eq=False)
class QueryContext:
    keys: frozenset[str]
    familiar: frozenset[str]  # empty when it asks about several things, since the answer must then say which
    words: str
    units: frozenset[Unit]
    asks_yes_or_no: bool
    asks_who: bool
    asks_for_name: bool  # who, where or which, with no choices offered
    text: str
    facts: frozenset[str]  # all that it expects
    language: Language

    @cached_property
    def named_values(self) -> list[Token]:
        return _values(self.text, self.language)

    @cached_property
    def expected_values(self) -> list[Token]:
        return [value for fact in self.facts for value in _values(fact, self.language)]

    @cached_property
    def expected_keys(self) -> frozenset[str]:
        return frozenset(key for fact in self.facts for claim in parse(fact, self.language) for key in claim.keys)

    def expects(self, value: Token) -> bool:
        return any(is_same(expected, value) for expected in self.expected_values)

    def names(self, value: Token) -> bool:
        return value.is_value and any(is_same(named, value) for named in self.named_values)

    def asks_for(self, bound: str) -> bool:
        return key_of(bound) in self.keys


@lru_cache(maxsize=128)
def parse_query(text: str, language: Language, facts: frozenset[str] = frozenset()) -> QueryContext:
    tokens = [token for token in tokenize(plain(text[:LONGEST_FACT]), language) if token.kind is not MARK]
    words = [token.word for token in tokens]
    found = frozenset(token.key for token in tokens if token.key)
    several = not {"and", "or"}.isdisjoint(map(language.joiners.get, words))
    pairs = itertools.pairwise(tokens)
    named = (unit_named(token.raw) for before, token in pairs if before.word in ("in", "many") or len(token.raw) > 3)
    return QueryContext(
        keys=found,
        familiar=frozenset() if several else found - PARTS,
        words=" ".join(words),
        units=frozenset(unit for unit in named if unit),
        asks_yes_or_no=bool(tokens) and tokens[0].word in _ASKS_YES_OR_NO,
        asks_who="who" in words,
        asks_for_name=bool(tokens) and tokens[0].word in ("who", "where", "which") and "or" not in words,
        text=text,
        facts=facts,
        language=language,
    )


def _values(text: str, language: Language) -> list[Token]:
    return aside(text[:LONGEST_FACT], language).analysis.values


def echoes(sentence: Sentence, query: QueryContext) -> bool:
    """Whether the sentence only says the query again."""
    own = {token.key for token in sentence.tokens if token.key and not token.quantity} - GENERIC - keys("ask question")
    if not own <= query.keys or query.words.count(" ") < 2:
        return False
    if query.words in " ".join(token.word for token in sentence.tokens if token.kind is not MARK):
        return True
    return not query.asks_yes_or_no and query.keys - GENERIC <= own


def denies_its_list(sentence: Sentence) -> bool:
    """Whether this is a lead-in such as "Never do the following:"."""
    if not sentence.is_heading or sentence.cues.isdisjoint(sentence.language.negators | {"donts"}):
        return False
    tokens = sentence.clauses[-1].tokens
    if sentence.clauses[-1].opener in ("if", "when") or any(
        token.word == "do" for token in tokens[-3:-2] if "donts" in sentence.cues
    ):
        return False
    for token in reversed(tokens):
        if token.word in sentence.language.negators or token.word == "donts":
            return token.word != "no"
        if token.key and token.key not in _LIST_WORDS:
            break
    return False


def borrow(term: Term, binding: Binding, anchor: Token, found: dict[Term, Token], query: QueryContext) -> Token | bool:
    """The token elsewhere that supplies a term, or True if the query does."""
    if binding.is_replaced(term, found):
        return False
    if term.is_verb:
        return _borrow_verb(term, binding, anchor, query)
    if not _is_open(binding, anchor):
        return False
    sentence, claim = binding.sentence, binding.claim
    sources = list(above(sentence))
    refers_back = claim.value or claim.verb or not binding.names_other(binding.clauses[anchor.clause])
    if refers_back and (previous := sentence.previous) and previous.parent is sentence.parent:
        sources.insert(0, previous)
    for source in sources:
        if source.cues.isdisjoint(term.keys | term.opposites | PARTS):
            continue
        there = Binding(claim, source, binding.familiar)
        if tokens := [token for key in term.keys for token in source.index.get(key, ())]:
            token = max(tokens, key=lambda token: token.place)
            later = source.clauses[token.clause + 1 :]
            moved_on = any(clause.verbs and there.names_other(clause) for clause in later)
            taken = any(there.has_rival(clause, anchor) for clause in source.clauses)
            taken = taken and sentence.cues.isdisjoint(CORRECTIONS)
            if moved_on or (taken and not binding.claim_words(binding.clauses[anchor.clause])):
                return False
            return token if term is not claim.head or not there.is_other_part(token) else False
        if not term.opposites.isdisjoint(source.index):
            return False
        is_subject = source.is_heading or source is sentence.previous or source is sentence.parent
        if claim.value and is_subject and not found.keys() - {claim.value} and _names_other_part(there):
            return False
    return not term.keys.isdisjoint(query.keys)


def above(sentence: Sentence) -> list[Sentence]:
    parents: list[Sentence] = []
    while sentence.parent and len(parents) < _DEEPEST:
        sentence = sentence.parent
        parents.append(sentence)
    return parents


def _names_other_part(binding: Binding) -> bool:
    last = binding.clauses[-1]
    return (
        any(token.key in PARTS for token in last.tokens) and not binding.claim_words(last) and binding.names_other(last)
    )


def _is_open(binding: Binding, anchor: Token) -> bool:
    """Whether the anchor still lacks a subject, or has part of the claim's."""
    claim = binding.claim
    if claim.value is None:
        is_verb = claim.verb and not claim.verb.keys.isdisjoint((anchor.key, anchor.also))
        return binding.lacks_object(anchor) if is_verb else True
    run = binding.counted_by(anchor) if claim.counted else []
    if any(map(binding.is_foreign, run)) and not any(token.key in claim.keys for token in run):
        return False
    for clause in reversed(binding.clauses[: anchor.clause + 1]):
        if binding.claim_words(clause):
            return True
        if clause.opener in ("if", "when", "after", "before") and anchor not in clause.tokens:
            continue
        own = [token for token in clause.tokens if not token.from_header or binding.sentence.is_row]
        if own and binding.names_other(clause, anchor):
            return (
                not (anchor.quantity and anchor.quantity.unit)
                and not binding.sentence.is_row
                and _is_alone(binding, anchor)
            )
    return True


def _is_alone(binding: Binding, anchor: Token) -> bool:
    return (
        anchor.kind is not CODE
        and not any(binding.has_rival(clause, anchor) for clause in binding.clauses)
        and not binding.sentence.parent
    )


def _borrow_verb(term: Term, binding: Binding, anchor: Token, query: QueryContext) -> Token | bool:
    sentence, clause = binding.sentence, binding.clauses[anchor.clause]
    following = sentence.following
    if following and not following.is_heading and not following.cues.isdisjoint(binding.claim.cues | term.keys):
        there = Binding(binding.claim, following, frozenset())
        moved_on = any(later.verbs and binding.names_other(later) for later in binding.clauses[anchor.clause + 1 :])
        for verb in (token for key in term.keys for token in following.index.get(key, ())):
            earlier = [
                c for c in following.clauses[: verb.clause] if c.opener != "if" or c.tokens[0].word in ("the", "a")
            ]
            if there.lacks_object(verb) and not moved_on and not any(map(there.names_other, earlier)):
                return verb
    if any(verb.word[-2:] not in ("ed", "ld") and not verb.word.endswith("ing") for verb in clause.verbs):
        return False
    for source in above(sentence)[:2]:
        if not source.cues.isdisjoint(term.keys):
            there = Binding(binding.claim, source, frozenset())
            for verb in (token for key in term.keys for token in source.index.get(key, ())):
                if there.lacks_object(verb) or any(token.word == "following" for token in source.tokens):
                    return verb
    return not term.keys.isdisjoint(query.keys) and bool(binding.claim.value or not binding.names_other(clause))
