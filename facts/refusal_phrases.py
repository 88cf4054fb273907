"""Finds the parts of a sentence that say "I don't know"."""

import itertools
import re

from facts.verdicts import Span

DOCUMENTS = (
    r"(?:manuals?|documents?|documentation|docs|context|sources?|passages?|excerpts?|materials?|knowledge base"
    r"|guide|handbook|texts?|search results|information (?:provided|available|given|i have)|provided information)"
)
_NOT = r"(?:n't| not|not| never)"
_GAP = r"(?: [\w'-]{1,30}){0,4}?"
# A quick first test. Each choice starts with a plain letter, which lets the regex engine skip ahead.
_ANY_DOUBT = re.compile(
    r"n't|no(?<!\wno)|cannot|un(?:able|sure|clear|known|avail)|outside|beyond|insuffic|lack|silent|nicht"
    r"|kein|pas\b|无|没|未|不|抱|ま"
)
_REFUSAL = re.compile(
    rf"\b(?:i|we)(?:'m|'re|'ve| am| are| was| were| have| do| did| could| can| ca| wo| will| really| currently){{0,3}}"
    rf"(?:{_NOT}| unable)(?: been)?(?: able)?(?: to)?(?: seem to)?(?: \w{{1,12}}ly)? (?:know|find|locate"
    rf"|see|answer|help"
    r"|say|tell|confirm|verify|determine|provide|give|assist|sure|certain|aware|have|access|identify|advise)\b"
    r"|\b(?:i|we)(?: have|'ve| found| see| could find| can find) (?:no|nothing)\b|\bi(?:'m| am) unsure\b"
    rf"|\b{DOCUMENTS}(?:{_GAP}(?: do| does| did))?{_NOT}(?: \w{{1,12}}ly| seem to| appear to)? (?:cover|mention|say"
    r"|specify|contain|include|provide|list|state|give|address|describe|have|discuss|explain|show|answer|offer"
    r"|indicate)s?\b"
    rf"|\b{DOCUMENTS}{_GAP} (?:(?:has|have|contains?|gives?|makes?|provides?|says?|lists?) (?:no|nothing)"
    rf"|is silent|lacks?)\b"
    rf"|(?:{_NOT}|\bnothing)(?: be| \w{{1,12}}ly)? (?:covered|mentioned|specified|found|listed|included"
    rf"|described|provided"
    rf"|available|stated|given|addressed)?(?: anywhere)? ?(?:in|by|within){_GAP} {DOCUMENTS}\b"
    rf"|{_NOT} (?:specified|documented|mentioned|stated)\W{{0,3}}$"
    r"|\b(?:no|not enough|insufficient|n't enough)(?: \w{1,12})? (?:information|info|mention|details|documentation)\b"
    r"|\bno (?:relevant |matching )?(?:data|results?|documents?|answer)(?: \w{1,12})? (?:found|available)\b"
    r"|^\W{0,4}(?:sorry\W{1,3})?(?:unable to|cannot|can't|couldn't|could not) (?:answer|find|determine|help|say)\b"
    r"|(?:n't|\bnot) something (?:i|we)\b"
    r"|\bit(?:'s| is) (?:unclear|not clear|unknown|not known) (?:whether|if|what|how|which)\b"
    r"|\b(?:information|details|data|documentation)\b.{0,80}? (?:is|are)(?:n't| not| un) ?(?:available"
    r"|provided|included)"
    r"|^\W{0,4}(?:not sure|no idea|don't know)\b|\b(?:cannot|can't) be (?:determined|answered)\b"
    rf"|\b(?:outside|beyond)(?: of)? (?:the scope|my (?:scope|knowledge|expertise)|what{_GAP} {DOCUMENTS})"
    r"|\bweiß (?:ich |es |das ){0,2}(?:leider )?nicht|\bkeine (?:\w{1,15} )?(?:informationen?|angaben?)"
    rf"|\bich{_GAP} nichts?{_GAP} (?:finden|gefunden|beantworten)|\bnicht im handbuch"
    r"|\bje ne (?:sais|trouve|peux|dispose) pas|\bje n'ai pas (?:trouv|d'info)|\baucune information"
    r"|\bne (?:précise|mentionne|contient|couvre) pas"
    r"|\bno (?:lo )?sé\b|\bno (?:tengo|hay|encontré|encuentro|contiene) (?:\w{1,12} )?informaci"
    r"|\bno (?:pude|puedo) (?:encontrar|responder)|\bmanual no (?:menciona|especifica|indica|cubre)"
    r"|不知道|无法(?:回答|找到|确定|提供)|[没未]有?(?:找到|提到|提及)|没有.{0,20}信息|[わ分]かりません|見つかりません"
    r"|記載(?:されていません|[がは]ありません)|情報[がは]ありません"
)
REFERRING = frozenset({"ask", "contact", "consult", "refer"})
_REFERRAL = re.compile(
    r"\b(?:ask|contact|consult|refer to)\b.{0,60}?\b(?:about|regarding|for (?:more "
    r"|further )?(?:information|details|help|advice))\b"
)
_TURN = re.compile(r"\b(?:but|however|though|although|aber|jedoch|mais|pero)\b|[;—]| - |但是?|ですが")


def referral_topic(text: str, start: int, end: int) -> Span | None:
    """The "X" of "ask your dealer about X", which is named but not answered."""
    found = _REFERRAL.search(text[start:end].replace("İ", "i").lower())
    return (start + found.end(), end) if found else None


def refusal_spans(text: str, start: int, end: int) -> list[Span]:
    """Each runs to the nearest "but", so that "I'm not sure, but it takes 25 Nm" still states a value."""
    sentence = text[start:end].replace("İ", "i").lower()
    if not _ANY_DOUBT.search(sentence):
        return []
    cuts = [0, *(turn.start() for turn in _TURN.finditer(sentence)), len(sentence)]
    return [(start + a, start + b) for a, b in itertools.pairwise(cuts) if _REFUSAL.search(_plain(sentence[a:b]))]


def _plain(words: str) -> str:
    return " " + " ".join(words.replace("*", "").split())
