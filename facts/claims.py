"""Parse an expected fact into claims, each a few terms that must be found together."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from facts.clauses import DETERMINERS, Clause
from facts.languages import ENGLISH, Language
from facts.markup import plain
from facts.sentences import HAS_VALUE, Sentence
from facts.tokens import CODE, LIMIT, MARK, PARTICLE, SIGN, WORD, Negation, Token, word_key
from facts.vocabulary import IMPLIED, PHRASAL, key_of, opposites

LONGEST_FACT = 2000
_REPLACE, _NEW = key_of("replace"), key_of("new")
_ALLOW = key_of("allow")
_USE = key_of("use")
_USING = {"using", "with", "need", "needs", "needed", *map(key_of, ("apply", "recommend", "require"))}
_FITTING = frozenset({key_of("use"), key_of("install"), _REPLACE})
_FREE_STANDING = ("", "and", "or", ";", "then", "but", "/")


@dataclass(frozen=True, eq=False)
class Term:
    token: Token
    keys: frozenset[str]
    opposites: frozenset[str]
    phrase: int  # terms that stand side by side share it: "fuel filter"
    is_verb: bool = False
    is_command: bool = False  # surely a verb, since an article follows it
    is_goal: bool = False  # it follows "to" or "into"
    is_source: bool = False  # it follows "from"
    is_implied: bool = False  # by the value's unit, so it may be left out

    @property
    def is_value(self) -> bool:
        return self.token.is_value


@dataclass(frozen=True, eq=False)
class Claim:
    terms: tuple[Term, ...]
    opener: str  # how the fact joins it to the claim before
    is_tied: bool  # a condition or a detail, which must stand with the claim before
    words: frozenset[str] = frozenset()  # all of its clause's, the small ones too

    @cached_property
    def value(self) -> Term | None:
        """The term that the others are bound to: a measure, else a number, else a code."""
        values = [term for term in self.terms if term.is_value]
        return min(
            values, key=lambda t: (not (t.token.quantity and t.token.quantity.unit), t.token.kind is CODE), default=None
        )

    @cached_property
    def verb(self) -> Term | None:
        return next((term for term in self.terms if term.is_verb), None)

    @cached_property
    def head(self) -> Term | None:
        """The last word of the first noun phrase."""
        nouns = [term for term in self.terms if not term.is_verb and not term.is_value]
        nouns = [term for term in nouns if not term.token.word.endswith(("ly", "first", "last"))] or nouns
        return next((term for term in reversed(nouns) if term.phrase == nouns[0].phrase), None)

    @cached_property
    def counted(self) -> Term | None:
        """What a bare number counts: "bolts" in "3 cover bolts"."""
        value = self.value
        if not value or not value.token.quantity or value.token.quantity.unit:
            return None
        after = [t for t in self.terms[self.terms.index(value) + 1 :] if t.phrase == value.phrase and not t.is_value]
        if after and after[0].token.raw.isupper() and sum(term.is_value for term in self.terms) > 1:
            return None  # "SPN 110 FMI 3"
        plural = (term for term in after if term.token.word.endswith("s"))
        return next(plural, after[-1] if after else None)

    @cached_property
    def middle_name(self) -> Term | None:
        words = [term.token.raw for term in self.terms]
        return self.terms[1] if len(words) == 3 and all(word.istitle() for word in words) else None

    @cached_property
    def is_negative(self) -> bool:
        return any(term.token.negation in (Negation.DISTANT, Negation.DIRECT) for term in self.terms)

    @cached_property
    def is_bare(self) -> bool:
        """Whether it gives only values, and nothing that they belong to."""
        return all(term.is_value or term.is_implied for term in self.terms)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset().union(*(term.keys for term in self.terms))

    @cached_property
    def subject(self) -> frozenset[str]:
        """The keys of the words that a value is bound to."""
        return frozenset().union(*(term.keys for term in self.terms if term is not self.value and not term.is_verb))

    @cached_property
    def cues(self) -> frozenset[str]:
        """A sentence with none of these can't state the claim."""
        if self.value:
            return self.value.keys | {HAS_VALUE}
        words = [term.token.word for term in self.terms if term.token.kind is WORD]
        halves = {word[:cut] for word in words for cut in range(2, len(word) - 1)} - ENGLISH.stop_words
        verbs = {verb for (verb, _), meaning in PHRASAL.items() if meaning in self.keys}
        return self.keys | halves | verbs | ({_NEW} if _REPLACE in self.keys else set())


@lru_cache(maxsize=1024)
def parse(fact: str, language: Language, decimal_comma: bool = False) -> tuple[Claim, ...]:
    if len(fact) > LONGEST_FACT:
        return ()
    sentence = aside(fact, language, decimal_comma=decimal_comma)
    groups: list[tuple[str, list[Term]]] = []
    for clause in sentence.clauses:
        terms = _terms(clause, language)
        if terms and groups and _completes(groups[-1][1], terms, clause.opener):
            groups[-1][1].extend(terms)
        elif terms:
            groups.append((clause.opener, terms))
    if not groups:  # only small words, such as "No" or "The Who"
        small = [Term(t, frozenset({t.word}), frozenset(), 0) for t in sentence.tokens if t.kind is not MARK]
        return (Claim(tuple(small), "", is_tied=False),) if small else ()
    _share_verbs(groups)
    for number, ((earlier, _), (opener, terms)) in enumerate(itertools.pairwise(groups), 1):
        if (
            opener in (",", "and")
            and earlier not in ("if", "when")
            and sentence.clauses[terms[-1].token.clause].is_sequel
        ):
            groups[number] = "then", terms
    return tuple(
        Claim(
            _with_implied(terms),
            opener,
            n > 0 and _is_tied(groups[n - 1][0], opener, terms),
            frozenset(token.word for token in sentence.clauses[terms[-1].token.clause].tokens),
        )
        for n, (opener, terms) in enumerate(groups)
    )


def _is_tied(earlier: str, opener: str, terms: list[Term]) -> bool:
    is_whole = len(terms) > 1 and any(term.is_value or term.is_verb for term in terms)
    return earlier in ("if", "when") or not (opener in _FREE_STANDING or (opener == "," and is_whole))


@lru_cache(maxsize=256)
def aside(text: str, language: Language, *, decimal_comma: bool = False) -> Sentence:
    """A fact or a query, read as one sentence."""
    text = plain(text)
    sentence = Sentence(text, 0, len(text), language, decimal_comma=decimal_comma)
    sentence.is_answer = False
    return sentence


def _terms(clause: Clause, language: Language) -> list[Term]:
    terms: list[Term] = []
    tokens = clause.tokens
    phrase = tokens[0].place if tokens else 0
    for place, token in enumerate(tokens):
        if not token.key or token.also in (PARTICLE, LIMIT):
            phrase = phrase if token.word == "-" or token.kind is SIGN else token.place + 1
            continue
        is_verb = token in clause.verbs
        keys = {token.key}
        if token.also == _REPLACE:
            keys = set(_FITTING)
        elif token.also:
            keys = {token.also} | {t.word for t in tokens if t.also == PARTICLE and t.word in ("on", "off")}
        elif token.key == _USE:
            keys |= _USING | ({"avoid", "no"} if token.negation else set())
        elif token.key == _NEW:
            keys.add(_REPLACE)
        elif token.quantity and not token.quantity.unit and token.word.isdigit() and not _before_plural(tokens, place):
            keys.add(f"{token.word}th")
        contrary = opposites(token.word, token.also or token.key) if language is ENGLISH and token.kind is WORD else ()
        keys |= _run_together(tokens, place, language)
        before = [t.word for t in tokens[max(0, place - 2) : place] if t.word not in DETERMINERS]
        terms.append(
            Term(
                token,
                frozenset(keys),
                frozenset(contrary) - keys,
                phrase=-1 if is_verb else phrase,
                is_verb=is_verb,
                is_command=is_verb and any(t.word in DETERMINERS for t in tokens[place + 1 : place + 2]),
                is_goal=not is_verb and before[-1:] in (["to"], ["into"]),
                is_source=not is_verb and before[-1:] == ["from"],
            )
        )
    return terms


def _before_plural(tokens: list[Token], place: int) -> bool:
    return any(token.word.endswith("s") for token in tokens[place + 1 : place + 3])


def _run_together(tokens: list[Token], place: int, language: Language) -> set[str]:
    """The keys of this word written as one with a neighbour: "drainplug", "E42"."""
    before = [token for token in tokens[max(0, place - 2) : place] if token.word not in ("-", ".")][-1:]
    after = [token for token in tokens[place + 1 : place + 3] if token.word not in ("-", ".")][:1]
    pairs = [(token, tokens[place]) for token in before] + [(tokens[place], token) for token in after]
    joined = [
        a.word + b.word for a, b in pairs if (a.key or a.raw == "A") and b.key and not (a.word + b.word).isdigit()
    ]
    return {word_key(word, language) if word.isalpha() else word for word in joined}


def _completes(earlier: list[Term], terms: list[Term], opener: str) -> bool:
    """Whether these only give the value of what came before: "drain plug, 27 Nm"."""
    if opener not in (",", "-", "|"):
        return False
    return all(term.is_value for term in terms) and not any(term.is_value for term in earlier)


def _share_verbs(groups: list[tuple[str, list[Term]]]) -> None:
    """Spell out "replace the gasket and seal" and "remove and clean the filter"."""
    for (_, earlier), (opener, terms) in itertools.pairwise(groups):
        if opener not in ("and", "or", ",") or not earlier[0].is_verb:
            continue
        if len(earlier) == 1 and terms[0].is_verb:
            earlier.extend(terms[1:])
        elif not any(term.is_verb or term.is_value for term in terms):
            terms.insert(0, earlier[0])


def _with_implied(terms: list[Term]) -> tuple[Term, ...]:
    implied = {_ALLOW} if len(terms) > 1 else set()
    for term in terms:
        if term.is_value:
            implied |= IMPLIED.get(term.token.quantity.dimension if term.token.quantity else "code", frozenset())
    return tuple(
        replace(term, is_implied=True) if term.token.key in implied and term.token.negation is Negation.NONE else term
        for term in terms
    )
