"""Which words a sentence denies, and which values it gives as limits."""

import re

from facts.clauses import Clause
from facts.languages import ENGLISH, Language, wordset
from facts.tokens import CODE, LIMIT, MARK, SIGN, WORD, Negation, Token
from facts.vocabulary import HARMS, keys

NONE, DISTANT, DIRECT, ABSENT = Negation
_WITHOUT = wordset("without excluding ohne sans sin senza sem zonder")
# After a negator these make it none: "don't forget to", "not only".
_CANCELLING = keys("forget hesitate fail neglect only matter doubt overlook omit afraid worry hurt") | {"just", "skip"}
# What may stand between a negator and the thing that it rejects: "never use bleach".
_LIGHT = keys(
    "use add apply install recommend require cause idea practice longer necessary due replace fill pour "
    "try think believe"
)
REJECTING = wordset(
    "unnecessary prohibited forbidden wrong incorrect unsafe discouraged avoided myth outdated optional "
    "bad dangerous pointless inadvisable"
)
_OTHER_DENIALS = _WITHOUT | REJECTING | wordset("instead rather free too")
_HARMLESS = wordset("problem harm wrong")  # "there is no harm in ..."
_HELPING = keys("help fix solve work cure")
_APPROVING = (
    keys("""require necessary recommend correct right allow permit advise advisable safe acceptable cause
    problem issue fault culprit suitable use apply valid true approve enough blame idea specification support accept""")
    | {"needed"}
)
_COPULAS = wordset("is are was were be been isnt arent")
_MAX = wordset("maximum max below under less fewer lower younger earlier within < <= ≤ maximal hochstens maximo unter")
_MIN = wordset(
    "minimum min above over more greater higher older later newer longer exceed exceeds exceeding beyond "
    "past > >= ≥ mindestens minimo"
)
_NAMED_LIMITS = wordset("maximum max minimum min")
_BEFORE_VALUE = wordset("than to of about approximately the a equal . :")
_PHRASE_LIMITS = {("at", "least"): "min", ("at", "most"): "max", ("up", "to"): "max"}
_LIMITING = _MAX | _MIN | {"least", "most", "up"}
_PREVENTING = keys("prevent protect stop reduce fix cure eliminate check") | {"avoid"}
_DENYING_SIGNS = re.compile(
    "不(?![锈同断足良超低少得超]|得超)|勿|禁|别(?<![特分区级类识]别)|无需|無需|没有|避免|ไม่|ห้าม|อย่า"
)
_DENYING_ENDINGS = re.compile("ない|ません|禁止|不要|べからず|ずに|마십시오|마세요|않")


def mark_polarity(clauses: list[Clause], words: set[str], language: Language) -> None:
    """`words` are those of all the clauses. Most sentences deny and limit nothing, and are passed over at once."""
    has_limit = not words.isdisjoint(_LIMITING)
    may_deny = not (words.isdisjoint(language.negators) and words.isdisjoint(_OTHER_DENIALS))
    if not (has_limit or may_deny) and "".join(words).isascii():
        return
    state = NONE
    for number, clause in enumerate(clauses):
        own = {token.word for token in clause.tokens}
        state = state if state and _continues(clauses, number, state) else NONE
        if state or not (own.isdisjoint(language.negators) and own.isdisjoint(_OTHER_DENIALS)):
            state = _mark_negation(clause, language, DIRECT if state is DISTANT else state)
            if number and _rejects_what_came_before(clause):
                _deny(clauses[number - 1].tokens)
        if not "".join(own).isascii() and any(token.kind is SIGN for token in clause.tokens):
            _mark_unspaced(clause)
        if not own.isdisjoint(_LIMITING):
            _mark_limits(clause)


def _rejects_what_came_before(clause: Clause) -> bool:
    """As in "some drain the tank, but that is not recommended"."""
    said = [token for token in clause.tokens if token.key or token.word in REJECTING]
    if len(said) != 1 or not (clause.opener == "which" or clause.tokens[0].word in ("that", "this", "it")):
        return False
    rejects = said[0].word in REJECTING or bool(said[0].negation and said[0].key in _APPROVING)
    return rejects and clause.opener in ("but", "which", "-", ";")


def _continues(clauses: list[Clause], number: int, state: Negation) -> bool:
    """Whether a denial runs on into this clause: "do not cut, bend or heat the pipe"."""
    clause = clauses[number]
    if state is ABSENT and any(token.quantity for token in clause.tokens):
        return False
    if clause.opener in ("or", "to"):
        return True
    if clause.opener == "and":
        return not clause.verbs and len(clause.tokens) <= 3 and not any(t.quantity for t in clause.tokens)
    if clause.opener != ",":
        return False
    if not any(token.key for token in clauses[number - 1].tokens) or _is_aside(clause):
        return True  # "never, under any circumstances, run it dry"
    for later in clauses[number : number + 5]:
        if later.opener != ",":
            return later.opener == "or"
        if len(later.tokens) > 3:
            break
    return _is_aside(clauses[number - 1])


def _is_aside(clause: Clause) -> bool:
    return any(token.word in ("circumstances", "ever") for token in clause.tokens) and len(clause.tokens) <= 3


def _mark_negation(clause: Clause, language: Language, state: Negation) -> Negation:
    """Mark the clause's denied tokens, and return the denial that is open at its end."""
    tokens = clause.tokens
    outside = state
    for place, token in enumerate(tokens):
        word = token.word
        before = tokens[place - 1] if place else token
        following = tokens[place + 1] if place + 1 < len(tokens) else None
        if token.kind is MARK:
            closes_quotation = word == '"' and before.end == token.start
            if word == "(":
                outside = state
            elif word == ")":
                state = outside
            elif closes_quotation or (word == ":" and any(t.negation for t in tokens[max(0, place - 6) : place])):
                state = NONE
        elif word in language.negators:
            if _negates(tokens, place):
                if language.negates_backwards or _rejects_subject(tokens, place):
                    _deny(tokens[:place])
                twice = word == "not" and before.negation and following and following.word == "to"
                state = NONE if twice else DIRECT  # "no reason not to"
        elif word == "by" and following and following.word.endswith("ing") and _denies_only_a_thing(tokens[:place]):
            state = NONE
        elif word in _WITHOUT:
            # "Never start it without checking the oil" asks for the check.
            token.key = "<without>" if state else ""
            token.negation, state = state, NONE if state else ABSENT
        elif word in ("instead", "rather") and following and following.word in ("of", "than"):
            token.key, state = "", DIRECT
        elif word == "free" and place > 1 and before.word == "-":
            tokens[place - 2].negation = ABSENT
        elif token.key:
            if word in REJECTING and not state and _is_verdict(tokens, place):
                _deny(tokens[:place])
                token.key = ""
                state = DIRECT if following and following.word in ("to", "idea", "practice") else NONE
            elif before.word == "too" and word in ("high", "low", "much", "tight"):
                _deny([earlier for earlier in tokens[:place] if earlier.quantity])
            # "If it isn't at 30 psi, add air" holds to the value.
            token.negation = NONE if token.quantity and clause.opener == "if" else state
            if word in _HARMLESS and following and following.word in ("to", "in", "with"):
                state = NONE
            elif (
                state is DIRECT
                and token.key not in _LIGHT
                and following
                and following.kind is WORD
                and not following.key
            ):
                state = DISTANT  # that word was the verb, and took the denial
    return state


def _denies_only_a_thing(tokens: list[Token]) -> bool:
    """Then the means is affirmed: "leave no water by draining it", unlike "never cool it by pouring water"."""
    return {token.word for token in tokens} & ENGLISH.negators in ({"no"}, {"nothing"}) and not any(
        token.word in ("need", "reason") for token in tokens
    )


def _is_verdict(tokens: list[Token], place: int) -> bool:
    """Whether a word such as "wrong" judges a course of action or a value, not a part: "the pump is bad"."""
    if not any(token.word in _COPULAS or token.word == "it" for token in tokens[max(0, place - 2) : place]):
        return False
    if tokens[place].word not in ("bad", "dangerous", "wrong", "incorrect", "unsafe"):
        return True
    advises = any(token.word in ("to", "idea", "practice") for token in tokens[place + 1 : place + 2])
    first = tokens[0]
    return (
        advises
        or first.word.endswith("ing")
        or first.word in ("that", "this")
        or bool(first.quantity or first.kind is CODE)
    )


def _negates(tokens: list[Token], place: int) -> bool:
    following = tokens[place + 1] if place + 1 < len(tokens) else None
    word, before = tokens[place].word, tokens[place - 1].word if place else ""
    if word == "no" and (following is None or following.kind is MARK or before in ("part", "model", "serial")):
        return False  # "No, replace it" and "part No. 5"
    if before == "why":
        return False
    if word.startswith(("avoid", "skip")) and before in ("to", "not", "dont", "never"):
        return before == "to" and place > 1  # "to avoid damage use ..." denies nothing
    return all(
        (token.key or token.word) not in _CANCELLING for token in tokens[place + 1 : place + 2 + _is_be(following)]
    )


def _is_be(token: Token | None) -> bool:
    return token is not None and token.word == "be"


def _rejects_subject(tokens: list[Token], place: int) -> bool:
    """Whether this is "X is not needed" or "X must not be used", which rejects X."""
    following = next((token for token in tokens[place + 1 : place + 5] if token.key or token.word == "needed"), None)
    if following is None:
        return False
    if following.key in _HELPING:
        return tokens[0].word.endswith("ing") or tokens[0].is_value
    passive = any(token.word in _COPULAS for token in tokens[max(0, place - 1) : place + 2])
    return passive and (following.key or following.word) in _APPROVING


def _deny(tokens: list[Token]) -> None:
    for token in tokens:
        if token.key:
            token.negation = DIRECT


def _mark_unspaced(clause: Clause) -> None:
    tokens = clause.tokens
    text = "".join(token.raw if token.kind is SIGN else "_" for token in tokens)
    japanese = any("\u3041" <= sign <= "\u309f" for sign in text)
    if found := (_DENYING_ENDINGS if japanese or max(text) >= "\uac00" else _DENYING_SIGNS).search(text):
        for token in tokens[found.start() : found.end()]:
            token.key = ""
        if text[found.end() :].lstrip("要得可能").startswith(("超过", "高于", "低于", "少于", "忘")):
            return
        _deny(tokens if japanese else tokens[found.end() :] or tokens)


def _mark_limits(clause: Clause) -> None:
    """Turn "do not exceed 25 Nm" into a maximum of 25 Nm, which denies nothing."""
    tokens = clause.tokens
    for place, token in enumerate(tokens):
        if token.quantity is None or not (found := _limit(tokens, place)):
            continue
        token.bound, words = found
        if token.negation:
            token.bound = "min" if token.bound == "max" else "max"
            forbids = _forbids_action(tokens, tokens.index(words[0]), place)
            for denied in tokens:
                denied.past_limit, denied.negation = denied.negation if forbids else NONE, NONE
        for word in words:
            word.also = LIMIT


def _forbids_action(tokens: list[Token], limit: int, value: int) -> bool:
    """True of "never open it above 50 °C", but not of "do not exceed 2 L" or "do not add more than 2 L of oil"."""
    denied = [token for token in tokens[: min(limit, value)] if token.key and token.negation]
    measures_object = any(token.key or token.word == "of" for token in tokens[value + 1 : value + 2])
    return bool(denied) and not (measures_object and limit < value and denied == [tokens[limit - 1]])


def _limit(tokens: list[Token], place: int) -> tuple[str, list[Token]] | None:
    for before in range(place - 1, max(place - 4, -1), -1):
        word = tokens[before].word
        if before and (bound := _PHRASE_LIMITS.get((tokens[before - 1].word, word))):
            return bound, tokens[before - 1 : before + 1]
        if (word in _MAX or word in _MIN) and (word != "longer" or before < place - 1):
            return "max" if word in _MAX else "min", [tokens[before]]
        if word not in _BEFORE_VALUE:
            break
    after = tokens[place + 1 : place + 3]
    if len(after) == 2 and after[0].word in ("or", "and", "(", "at"):
        word = {"least": "min", "most": "max"}.get(after[1].word, after[1].word)
        if word in _MAX or word in _MIN:
            return "max" if word in _MAX else "min", [after[1]]
    for token in [*after[:1], *reversed(tokens[max(0, place - 8) : place])]:
        if token.word in _NAMED_LIMITS and token.also != LIMIT:
            return token.word[:3], [token]
        if token.quantity or token.kind is CODE:
            break
    return None


def is_warned_against(clauses: list[Clause], verb: Token) -> bool:
    """Whether the action is named only for its harm: "running it dry destroys the impeller"."""
    clause = clauses[verb.clause]
    leads = verb.word.endswith("ing") and clause.tokens[0] is verb and clause.opener in ("", "-", ";", "because", "but")
    if not leads and clause.opener != "if":
        return False
    rest = [token for later in clauses[verb.clause : verb.clause + 2] for token in later.tokens]
    harm = next((token for token in rest if token.key in HARMS and token.place > verb.place), None)
    return bool(harm and not harm.negation) and not any(token.key in _PREVENTING for token in rest)
