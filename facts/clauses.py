"""Divide a sentence into clauses, so that each value and each verb has its own words."""

from dataclasses import dataclass, field
from functools import cache

from facts.languages import ENGLISH, Language, wordset
from facts.tokens import CODE, MARK, PARTICLE, SIGN, WORD, Token
from facts.vocabulary import ACTIONS, GENERIC, PHRASAL, key_of

PREPOSITIONS = wordset("for on at with without in of from to by into onto using when near behind beside under")
DETERMINERS = wordset("the a an your its their this these those both all each any")
PRONOUNS = wordset("it them they this these those one ones both each its")
_COMPARING = wordset(
    "more less fewer greater higher lower above below over under older younger later earlier newer longer"
)
_MARKS = {",": ",", ";": ";", "—": "-", "|": "|", "->": "then", "→": "then", "。": ";", ".": ";"}
_SIGNS = {"并": "and", "和": "and", "但": "but", "而": "but", "或": "or", "再": "then", "然": "then"}
_PARTICLES = frozenset(particle for _, particle in PHRASAL)
_NEW, _REPLACE, _TORQUE, _TIGHTEN = map(key_of, ("new", "replace", "torque", "tighten"))
_NAMELESS = GENERIC | {key_of("instead"), key_of("rather")}
_FITTING = {key_of("install"), key_of("use"), key_of("put")}
# In compounds of these two sets, such as "drain plug" and "test port", the first word is not a verb.
_COMPOUND_STARTS = wordset("drain fill test check lock set torque bleed grease stop")
_COMPOUND_HEADS = frozenset(
    map(key_of, wordset("plug valve hose bolt screw port nut washer button switch pin cap wrench point light gun ring"))
)


@dataclass(slots=True, eq=False)
class Clause:
    opener: str  # the mark or English word that joins it to the clause before
    tokens: list[Token] = field(default_factory=list)
    verbs: list[Token] = field(default_factory=list)
    is_sequel: bool = False  # "then" leads it, perhaps after "and" or a comma


def divide(tokens: list[Token], language: Language) -> list[Clause]:
    clauses = [Clause("")]
    measures: dict[str, int] = {}  # where this clause's value of each dimension stands
    may_open = _opening_words(language)
    for place, token in enumerate(tokens):
        token.place = place
        current = clauses[-1]
        if (
            token.word in may_open
            and (not token.key or token.kind is SIGN)
            and (opener := _opener(tokens, place, language))
        ):
            if current.tokens:
                clauses.append(Clause(opener))
                measures = {}
            elif current.opener != "|" and not (opener in (",", "then") and current.opener):
                current.opener = opener
            clauses[-1].is_sequel |= opener == "then"
            token.clause = len(clauses) - 1
            continue
        if current.opener in ("if", "when") and _starts_command(tokens, place):
            current, measures = Clause(","), {}
            clauses.append(current)
        if token.quantity and token.quantity.unit:
            if (earlier := measures.get(token.quantity.dimension)) is not None:
                current = _split(current, earlier)
                clauses.append(current)
                measures = {}
            measures[token.quantity.dimension] = len(current.tokens)
        current.tokens.append(token)
    if "respectively" in [token.word for token in tokens]:
        _pair_off(clauses)
    for number, clause in enumerate(clauses):
        for token in clause.tokens:
            token.clause = number
        if language is ENGLISH:
            _find_verbs(clause)
    return clauses


@cache
def _opening_words(language: Language) -> frozenset[str]:
    return frozenset({*language.joiners, *_MARKS, *_SIGNS, "-", "&", "to", "after"})


def _opener(tokens: list[Token], place: int, language: Language) -> str:
    token = tokens[place]
    following = tokens[place + 1] if place + 1 < len(tokens) else None
    if token.kind is MARK:
        if token.word == "-":
            return "-" if place and following and tokens[place - 1].end < token.start < following.start - 1 else ""
        if token.word == ".":
            return ""
        return "and" if token.word == "&" else _MARKS.get(token.word, "")
    if token.kind is SIGN:
        return _SIGNS.get(token.word, "")
    if token.word == "to" and following and following.key in ACTIONS and place > 1:
        # A purpose ("remove the cover to inspect the impeller"), not "remember to inspect".
        return "to" if any(earlier.key in ACTIONS for earlier in tokens[max(0, place - 8) : place - 1]) else ""
    if token.word in ("or", "and") and following and following.word in _COMPARING:
        return ""
    if token.word in ("after", "once", "before") and following and (following.quantity or following.word == "every"):
        return ""
    refers_back = following and following.word in ("that", "this", "which")
    if (
        token.word == "after"
        and refers_back
        and all(not t.key or t.key in ACTIONS for t in tokens[place + 2 : place + 3])
    ):
        return "then"
    return language.joiners.get(token.word, "")


def _starts_command(tokens: list[Token], place: int) -> bool:
    """Whether a comma is missing here: "if it won't start drain the tank"."""
    token = tokens[place]
    if token.key not in ACTIONS or token.word.endswith(("s", "ed", "ing")) or not 0 < place < len(tokens) - 1:
        return False
    return (
        bool(tokens[place - 1].key)
        and not tokens[place - 1].word.endswith("ly")
        and tokens[place + 1].word in DETERMINERS
    )


def _split(clause: Clause, earlier: int) -> Clause:
    """Splits a clause between two values of one kind. In "plug 27 Nm filter 18 Nm", "filter" goes with the second."""
    named_first = any(token.key and token.key not in GENERIC for token in clause.tokens[:earlier])
    rest = clause.tokens[earlier + 1 :]
    cut = earlier + 1
    if not named_first or (rest and rest[0].word in PREPOSITIONS):
        cut += max((n + 1 for n, token in enumerate(rest) if token.key and token.key not in _NAMELESS), default=0)
    second = Clause("/", clause.tokens[cut:])
    del clause.tokens[cut:]
    return second


def _pair_off(clauses: list[Clause]) -> None:
    """Move each value of "A and B take 1 and 2, respectively" to the clause of its subject."""
    values = [(n, t) for n, clause in enumerate(clauses) for t in clause.tokens if t.quantity and t.quantity.unit]
    values = values or [(n, t) for n, c in enumerate(clauses) for t in c.tokens if t.quantity or t.kind is CODE]
    if len(values) < 2:
        return
    first, last = values[0][0], values[-1][0]
    subjects_follow = any(
        token.key and token.word != "respectively" and token.place > values[-1][1].place
        for token in clauses[last].tokens
    )
    start = last if subjects_follow else first - len(values) + 1
    if start < 0 or start + len(values) > len(clauses):
        return
    for subject, (number, token) in zip(clauses[start:], values, strict=False):
        clauses[number].tokens.remove(token)
        subject.tokens.append(token)


def _find_verbs(clause: Clause) -> None:
    tokens = clause.tokens
    for place, token in enumerate(tokens):
        if token.kind is not WORD:
            continue
        if token.raw == "A" and place and tokens[place - 1].key and not tokens[place - 1].raw.isupper():
            token.key = "A"  # "terminal A"
        elif token.word in _PARTICLES:
            _join_particle(clause, place)
        elif token.key == _NEW and clause.verbs and clause.verbs[-1].key in _FITTING:
            clause.verbs[-1].also = _REPLACE
        elif token.key in ACTIONS and not token.from_header and _acts(tokens, place):
            clause.verbs.append(token)
            if token.key == _TORQUE:
                token.also = _TIGHTEN


def _acts(tokens: list[Token], place: int) -> bool:
    if place and tokens[place - 1].word in DETERMINERS and tokens[place - 1].word not in PRONOUNS:
        return False
    if place + 1 == len(tokens) or tokens[place + 1].key not in _COMPOUND_HEADS:
        return True
    return tokens[place].word not in _COMPOUND_STARTS


def _join_particle(clause: Clause, place: int) -> None:
    tokens = clause.tokens
    particle = tokens[place]
    following = tokens[place + 1] if place + 1 < len(tokens) else None
    # "On" is mostly a preposition: "turn the screw on the left".
    stands_alone = following is None or following.kind is MARK or following.word in ("position", "first", "again")
    for distance, verb in enumerate(reversed(tokens[max(0, place - 5) : place])):
        meaning = PHRASAL.get((verb.key, particle.word))
        if meaning and (distance == 0 or (verb in clause.verbs and (particle.word != "on" or stands_alone))):
            verb.also = meaning
            particle.key, particle.also = particle.word, PARTICLE
            if verb not in clause.verbs:
                clause.verbs.append(verb)
            return
    if particle.word == "on" and (stands_alone or particle.raw == "ON"):
        particle.key = "on"
