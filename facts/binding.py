"""Whether words that share a sentence belong together: a value with its subject, a verb with its object."""

from facts.claims import Claim, Term
from facts.clauses import DETERMINERS, PREPOSITIONS, PRONOUNS, Clause
from facts.languages import wordset
from facts.sentences import Sentence
from facts.tokens import CODE, MARK, SIGN, WORD, Negation, Token
from facts.values import is_alike, is_same
from facts.vocabulary import GENERIC, NAMING, PARTS, keys

_ELSEWHERE = wordset("near beside behind next under underneath beneath opposite adjacent unlike")
AUXILIARIES = wordset("is are was were be should must can may will has have needs need")
_LISTING = ("and", "or", ",", "|", "/")
_SUBORDINATE = ("if", "when", "after", "before", "until", "unless", "because", "which", "while")
_APPLYING = keys("use apply add put lubricate run")
_TAKING_AWAY = keys("remove replace")


class Binding:
    """One claim, looked for in one sentence."""

    def __init__(self, claim: Claim, sentence: Sentence, familiar: frozenset[str]) -> None:
        self.claim, self.sentence = claim, sentence
        self.tokens, self.clauses = sentence.analysis[:2]
        self.familiar = familiar  # the query's words, which never count as another subject

    def is_foreign(self, token: Token) -> bool:
        """Whether the token names something that the claim doesn't."""
        if not token.key or token.key in self.claim.keys or token.key in self.familiar:
            return False
        if token.kind is CODE:
            return any(is_alike(term.token, token) for term in self.claim.terms if term is not self.claim.value)
        if token.kind is WORD:
            is_inflected = len(token.word) > 3 and token.word.endswith(("ly", "ed"))
            return self._modifies(token) if token.key in GENERIC else not is_inflected
        return token.kind is SIGN

    def names_other(self, clause: Clause, anchor: Token | None = None) -> bool:
        """Whether the clause has a subject or object of its own. After a value, only "for the X" names one."""
        aside = past = False
        for token in clause.tokens:
            if token is anchor:
                past = True
                following = self._at(token.place + 1)
                aside = token.kind is not CODE and not (following and following.key in PARTS)
            elif token.word in ("with", "using", "without", "according", "per"):
                aside = True
            elif (token.word in ("for", "on", "of", "(") and past) or (token.word in (":", "to") and not past):
                aside = False
            elif self.is_foreign(token) and not aside:
                return True
        return False

    def plainly_denies(self, value: Token) -> bool:
        """True of "not 27 Nm" and "27 Nm is wrong", but not of "don't let go for 3 seconds"."""
        clause = self.clauses[value.clause]
        before = [t.word for t in clause.tokens if t.place < value.place and t.word not in ("use", "the", "a", "be")]
        is_next = before[-1] in self.sentence.language.negators if before else clause.opener != "or"
        return is_next and value.negation is Negation.DIRECT

    def claim_words(self, clause: Clause) -> set[str]:
        implied = {term.token.key for term in self.claim.terms if term.is_implied or term.is_verb}
        return {t.key for t in clause.tokens if t.key in self.claim.keys and not t.quantity} - implied

    def has_rival(self, clause: Clause, anchor: Token) -> bool:
        return any(
            token is not anchor
            and (token.quantity or token.kind is CODE)
            and not token.negation
            and is_alike(anchor, token)
            and not is_same(anchor, token)
            for token in clause.tokens
        )

    def links(self, term: Term, token: Token, anchor_term: Term, anchor: Token) -> bool:
        """Whether `token`, found for `term`, goes with the anchor."""
        claim = self.claim
        if token is anchor:
            return True
        if token.word == "close" and (following := self._at(token.place + 1)) and following.word == "to":
            return False
        if term is claim.head and self.is_other_part(token):
            return False
        if self._points_away(term, token):
            return False
        if token.word in ("first", "last") and token.clause != anchor.clause:
            return sum(bool(other.key) for other in self.clauses[token.clause].tokens) == 1
        if term is claim.verb:
            return self.governs(token, anchor) and not self._is_noun(term, token)
        if anchor_term is claim.verb and term is claim.head:
            return self.governs(anchor, token)
        if anchor_term is not claim.value:
            return self._describes(term, token, anchor_term, anchor)
        if anchor_term.token.quantity and anchor_term.token.quantity.unit:
            return self._measures(anchor, token)
        if term is claim.counted:
            return self._counts(anchor, token)
        return self._labels(anchor, token)

    def is_other_part(self, token: Token) -> bool:
        """Whether this is the "oil" of "oil filter", where the claim is about the oil."""
        following = self._at(token.place + 1)
        if following is None or (self.claim.terms[-1] is self.claim.head and not (self.claim.verb or self.claim.value)):
            return False
        return (
            following.key in PARTS
            and following.key not in self.claim.keys
            and following.from_header == token.from_header
        )

    def governs(self, verb: Token, thing: Token) -> bool:
        if verb.from_header:
            return verb.clause == thing.clause
        if verb.clause == thing.clause:
            return verb.place > thing.place or not self._is_further_off(verb, thing)
        own = self.clauses[verb.clause]
        if verb.clause > thing.clause:
            between = self.clauses[thing.clause + 1 : verb.clause]
            return self.lacks_object(verb) and not any(c.verbs and self.names_other(c) for c in between)
        between = self.clauses[verb.clause + 1 : thing.clause + 1]
        if all(clause.opener in (*_LISTING, "then") for clause in between) and self.lacks_object(verb):
            return own.tokens[-1] is verb or not any(clause.verbs for clause in between)  # "remove and clean the X"
        if own.opener == "to" or own.tokens[0].word == "to":
            return False
        return all(clause.opener in _LISTING and self._is_fragment(clause) for clause in between)

    def lacks_object(self, verb: Token) -> bool:
        """Whether the verb acts on "it", or on nothing that its own clause names."""
        for token in self.clauses[verb.clause].tokens:
            if token.place > verb.place and (
                token.word in PRONOUNS or token.word in PREPOSITIONS or token.word == "as"
            ):
                following = self._at(token.place + 1)
                return token.word not in DETERMINERS or following is None or not self.is_foreign(following)
            if self.is_foreign(token) and not token.from_header:
                return False
        return True

    def is_replaced(self, term: Term, found: dict[Term, Token]) -> bool:
        """Whether another word stands in this term's place: "spark plug" for "drain plug"."""
        for other, token in found.items():
            step = term.token.place - other.token.place
            if other.phrase == term.phrase and abs(step) == 1 and not other.is_value:
                neighbour = self._at(token.place + step)
                if neighbour and neighbour.clause == token.clause and neighbour.kind is not MARK:
                    named = neighbour.key in PARTS and neighbour.key not in self.claim.keys
                    if named or (step < 0 and self.is_foreign(neighbour)):
                        return True
        return False

    def counted_by(self, number: Token) -> list[Token]:
        """The words after a number, up to the noun that it counts."""
        run: list[Token] = []
        for token in self.tokens[number.place + 1 : number.place + 10]:
            clause = self.clauses[token.clause]
            if token.clause != number.clause and not (clause.opener == "," and run and not clause.verbs):
                break
            if token.quantity and not token.quantity.unit:
                break
            if token.key and token.word != "x" and token.kind in (WORD, SIGN):
                run.append(token)
                if token.word.endswith("s") and not token.word.endswith("ss") and not token.raw.istitle():
                    break
            elif token.kind is WORD and token.key == "" and (run or token.word not in ("of", "the", "these", "de")):
                break
        return run

    def _points_away(self, term: Term, token: Token) -> bool:
        """Whether the fact says "to neutral" and the answer "out of neutral", or the reverse."""
        if not (term.is_goal or term.is_source):
            return False
        before = [t.word for t in self.tokens[max(0, token.place - 3) : token.place] if t.word not in DETERMINERS]
        if term.is_source:
            return before[-1:] in (["to"], ["into"])
        return before[-1:] == ["from"] or before[-2:] == ["out", "of"]

    def _is_noun(self, term: Term, token: Token) -> bool:
        """Whether the fact's verb is another verb's object here: "wipe the grease off"."""
        verbs = self.clauses[token.clause].verbs
        return term.is_command and bool(token.key) and token not in verbs and any(v.key not in _APPLYING for v in verbs)

    def _modifies(self, token: Token) -> bool:
        """Whether an everyday word is here part of a name: "drain plug", "pressure sensor"."""
        following = self._at(token.place + 1)
        if following is None or token.key not in NAMING or token in self.clauses[token.clause].verbs:
            return False
        return following.kind is WORD and bool(following.key) and following.key not in GENERIC

    def _at(self, place: int) -> Token | None:
        return self.tokens[place] if 0 <= place < len(self.tokens) else None

    def _is_fragment(self, clause: Clause) -> bool:
        acts = any(not verb.word.endswith("ing") or verb.key not in self.claim.keys for verb in clause.verbs)
        return not acts and not any(token.word in AUXILIARIES for token in clause.tokens[:4])

    def _is_further_off(self, verb: Token, thing: Token) -> bool:
        """Whether the verb has another object, and the thing only says where: "the hose behind the filter"."""
        seen_object = False
        for token in self.tokens[verb.place + 1 : thing.place]:
            places = token.word in _ELSEWHERE or (token.word in ("from", "on") and verb.key in _TAKING_AWAY)
            if seen_object and places and thing.quantity is None:
                return True
            seen_object = seen_object or self.is_foreign(token)
        return False

    def _describes(self, term: Term, token: Token, anchor_term: Term, anchor: Token) -> bool:
        """Whether two plain words speak of one thing."""
        together = term.phrase == anchor_term.phrase
        if token.kind is SIGN and not self._keeps_neighbour(term, token):
            return False
        if token.clause == anchor.clause:
            if not together or token.kind is SIGN:
                return True
            first, last = (token, anchor) if term.token.place < anchor_term.token.place else (anchor, token)
            return not self._are_parted(first, last)
        if self.sentence.is_row:
            return True
        if self.claim.verb and not together:
            verbs = self.clauses[token.clause].verbs
            is_means = "to" in (self.clauses[anchor.clause].opener, self.clauses[token.clause].opener)
            return is_means or all(verb.key in self.claim.keys or verb.key in _APPLYING for verb in verbs)
        return not self.names_other(self.clauses[max(token.clause, anchor.clause)]) or not self.names_other(
            self.clauses[min(token.clause, anchor.clause)]
        )

    def _are_parted(self, modifier: Token, noun: Token) -> bool:
        """Whether the two words of "fuel filter" each belong to another phrase here."""
        low, high = sorted((modifier.place, noun.place))
        between = {token.word for token in self.tokens[low + 1 : high]}
        after, before = self._at(modifier.place + 1), self._at(noun.place - 1)
        modifies_other = after and after.kind is WORD and after.key and after.key not in self.claim.keys
        if modifier.place < noun.place and modifies_other and between & DETERMINERS:
            return True
        if not (before and self.is_foreign(before)):
            return False
        is_far = high - low > len(self.claim.terms)
        return "with" in between or bool(is_far and after and self.is_foreign(after))

    def _keeps_neighbour(self, term: Term, token: Token) -> bool:
        """In a script without spaces, a character counts only if it has the same neighbour as in the fact."""
        beside = [(t.token.place - term.token.place, t.token.key) for t in self.claim.terms if t.token.kind is SIGN]
        beside = [(step, key) for step, key in beside if abs(step) == 1]
        return not beside or any((near := self._at(token.place + step)) and near.key == key for step, key in beside)

    def _measures(self, value: Token, token: Token) -> bool:
        """Whether a measured value belongs to the thing that a word names."""
        own, other = self.clauses[value.clause], self.clauses[token.clause]
        if any(
            t.word in _ELSEWHERE and t.clause == token.clause
            for t in self.tokens[max(0, token.place - 4) : token.place]
        ):
            return False
        if own is other:
            return True
        if self.has_rival(other, value):
            return not self.names_other(own, value) and self._is_shared(value, token)
        if self.sentence.is_row:
            return True
        return (
            self._is_named_later(value, token) if token.clause > value.clause else self._is_named_earlier(value, token)
        )

    def _is_shared(self, value: Token, token: Token) -> bool:
        """Whether a word beside another value serves this one too."""
        own, other = self.clauses[value.clause], self.clauses[token.clause]
        if self.claim_words(own) - self.claim_words(other):
            return True  # "the intake clearance is 0.2 mm and the exhaust 0.3 mm"
        leads = not any(t.quantity and t.place < token.place for t in other.tokens)
        leads = leads or self.tokens[token.place - 1].word == "of"  # "3.2 L of oil, or 3.5 L with the filter"
        return leads and token.clause < value.clause and not token.from_header

    def _is_named_later(self, value: Token, token: Token) -> bool:
        own, other = self.clauses[value.clause], self.clauses[token.clause]
        onward = self.clauses[value.clause + 1 : token.clause + 1]
        if any(self.has_rival(clause, value) for clause in onward):
            return False
        before_value = Clause("", own.tokens[: own.tokens.index(value)])
        if own.opener in ("", "if", "when") and own.tokens[-1] is value and onward[0].opener == "," and not own.verbs:
            return not self.names_other(before_value)  # "every 100 hours, change the oil"
        if len(onward) > 1 or any(self.has_rival(clause, value) for clause in self.clauses[token.clause + 1 :]):
            return False
        if other.opener == "and":  # "27 Nm for the filter and the drain plug"
            return self._is_fragment(other) and not self.names_other(before_value)
        qualifies = other.opener in ("if", "when", "before", "after", "to") or (
            other.opener in (",", "-") and not other.verbs
        )
        return qualifies and not self.names_other(own, value)

    def _is_named_earlier(self, value: Token, token: Token) -> bool:
        own, other = self.clauses[value.clause], self.clauses[token.clause]
        between = self.clauses[token.clause + 1 : value.clause]
        if any(c.verbs and c.opener not in _SUBORDINATE and self.names_other(c) for c in between):
            return False
        rivals = [clause for clause in between if self.has_rival(clause, value)]
        if not self.names_other(own, value):
            return bool(self.claim_words(own)) or not any(map(self.names_other, rivals))
        if rivals:
            return False
        if self.claim_words(own) and not other.verbs:
            return True
        # "Tighten the drain plug and the filter to 27 Nm"
        if own.opener not in ("and", "or") or own.tokens[0] in own.verbs:
            return False
        both = any(t.word in ("both", "each", "all", "are") for t in own.tokens)
        return both or (self._is_fragment(own) and not any(t.quantity for t in other.tokens))

    def _counts(self, number: Token, token: Token) -> bool:
        if (before := self._at(number.place - 1)) and before.word == "#":
            return False
        run = self.counted_by(number)
        if token in run:
            return True
        if any(self.is_foreign(word) or word.key in PARTS or word.word in ("steps", "times") for word in run):
            return False
        if before and before is not token and before.word != "x" and self.is_foreign(before) and not before.from_header:
            return False  # "cylinder 3"
        return token.place < number.place and self._measures(number, token)

    def _labels(self, value: Token, token: Token) -> bool:
        """A code or a bare number belongs to a word unless another value of its kind is nearer to that word."""
        following, before = self._at(token.place + 1), self._at(value.place - 1)
        expected = self.claim.value.token if self.claim.value else value
        if (
            following
            and following is not value
            and is_alike(expected, following)
            and before
            and before.word not in _LISTING
        ):
            return False  # "pin 5" is not in "pin 3 of connector 5"
        counts_other = value.quantity and any(
            self.is_foreign(t) and t.word[-1] == "s" for t in self.counted_by(value)[:1]
        )
        if counts_other and not self.claim.counted and before is not token and token.place > value.place:
            return False  # nor in "5 wires on the pin"
        if token.clause == value.clause:
            return True
        own = self.clauses[value.clause]
        rivals = [number for number, clause in enumerate(self.clauses) if self.has_rival(clause, value)]
        if token.clause in rivals:
            return not self.names_other(own, value) and token.clause < value.clause and not token.from_header
        if token.clause > value.clause:
            later = [number for number in rivals if number > value.clause]
            return not later or (token.clause < later[0] and not self.names_other(own, value))
        return not any(token.clause < number < value.clause for number in rivals) and not (
            rivals and self.names_other(own, value)
        )
