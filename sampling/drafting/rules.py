"""Drafts queries from a chunk with no model. The rules know English only."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from sampling.drafting import english, instructions, tables, values
from sampling.drafting.drafts import Draft
from sampling.statements import statements, terms

LONGEST_SENTENCE = 400
_SIGNAL = re.compile(r"^\W*(?:(?:warning|danger|caution|attention|important|note|notice)\w*[:!] *)?", re.I)
_LABELLED = re.compile(r"(?P<label>[A-Z][\w /-]{2,40}): (?P<value>.+)")
# A question with no more terms than this may be about anything.
THIN = 3
LONGEST_TOPIC = 6
_NAME_THEIR_SUBJECT = ("table", "interval", "prohibition", "meaning", "symptom")
_ANY_MANUALS = re.compile(
    r"faqs?|frequently asked questions|introduction|overview|features|specifications|data ?sheet|safety.*", re.I
)


def draft_by_rule(*, title: str, text: str, product: str = "") -> list[Draft]:
    """`product` is what the manual calls its equipment, for questions that would otherwise name nothing."""
    return [_placed(draft, title, product) for draft in _drafts(title, text, product)]


def _drafts(title: str, text: str, product: str) -> Iterator[Draft]:
    heading, found = english.headings(title)[-1], statements(text)
    for (header, _), rows in groupby(found, key=lambda statement: (statement.header, statement.lead_in)):
        if header:
            yield from tables.from_table(list(rows), heading=heading, product=product)
    prose = [statement for statement in found if not statement.header and len(statement.text) <= LONGEST_SENTENCE]
    sentences = [_SIGNAL.sub("", english.without_asides(statement.text)) for statement in prose]
    is_numbered = all(statement.is_step for statement in prose)
    yield from instructions.from_section(sentences, title=title, is_numbered=is_numbered)
    for sentence, following in zip(sentences, [*sentences[1:], ""], strict=False):
        # An interval may stand alone, as the title of its task.
        whole = f"{sentence} {following}" if re.fullmatch(rf"{values.INTERVAL}\.", sentence) else sentence
        if pair := _LABELLED.fullmatch(sentence):
            yield from tables.from_pair(pair["label"], pair["value"], heading=heading, product=product)
        yield from values.from_sentence(whole, heading=heading, product=product)
        yield from instructions.from_sentence(sentence, title=title)


def _placed(draft: Draft, title: str, product: str) -> Draft:
    """With its heading or the product in front, if it doesn't say by itself what it is about."""
    question, heading = english.first_person(draft.question), english.headings(title)[-1]
    if product:
        question = re.sub(r"\bthe (?:device|unit|product)(?=\?)", f"the {product}", question)
    asked = terms(question)
    is_plain = draft.rule in _NAME_THEIR_SUBJECT or len(asked) > THIN or english.names_a_part(question)
    is_telling = any(terms(fact) <= terms(heading) | asked for fact in draft.facts)
    is_useful = not is_telling and len(heading.split()) <= LONGEST_TOPIC and not _ANY_MANUALS.fullmatch(heading)
    topic = heading if is_useful else product
    if is_plain or terms(topic) <= asked or len(terms(heading) & asked) > 1 or (product and product in question):
        return replace(draft, question=question)
    return replace(draft, question=f"{topic}: {question[0].lower()}{question[1:]}")
