"""One spelling for all the forms of a word."""

import re
import threading
import unicodedata

import Stemmer

_ACCENTS = re.compile("[\u0300-\u036f\u064b-\u0652\u00ad]")
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "æ": "ae", "œ": "oe", "đ": "d", "ı": "i", "ي": "ی", "ك": "ک"})
_BRITISH = re.compile(r"(?<=\w{3})(?:our(?=s?$|ed$|ing$)|is(?=e[ds]?$|ing$|ation))")
_GERMAN_PARTICIPLE = re.compile(r"ge(\w{3,}?)(?:e?t|en)")
# A short answer doesn't tell these languages apart, so they share one rule.
_ROMANCE = ("es", "fr", "it", "pt")
_ROMANCE_ENDING = re.compile(r"(?<=\w{3})(?:[aei]ndo|[ai]d[oa]s?|[aei]re?(?:s|se)?|i?ez|ent|ee?s?|[aeo][sn]?|i|s)$")
_IRREGULAR = {
    form: forms.split()[0]
    for forms in (  # noqa: SIM905
        "wear worn wore,break broken broke,run ran,take took taken,hold held,keep kept,bleed bled,blow blown blew,"
        "stick stuck,freeze frozen froze,bend bent,tear torn tore,burn burnt,shake shook shaken,give gave given,"
        "foot feet,tooth teeth,man men,woman women,child children,leaf leaves,knife knives,lose lost,build built,"
        "tire tyre tyres,center centre centres,meter metre metres,liter litre litres,gray grey,disk disc discs,"
        "aluminum aluminium,gauge gage,carburetor carburettor,fiber fibre fibres,license licence,mold mould,"
        "add added adding,use used,reuse reusable,undo undone,gas gases,rise rose risen,fall fell fallen,"
        "spin spun,light lit,overheat overheated overheating,preheat preheated preheating"
    ).split(",")
    for form in forms.split()[1:]
}
# The stemmer would merge these with words that name something else.
_KEPT = {"bearing", "housing", "coupling", "bushing", "winding", "lining", "generator", "alternator", "positive"}
_local = threading.local()  # a stemmer may not be shared between threads


def fold(word: str) -> str:
    """Lower case, without accents."""
    if word.isascii():
        return word.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", word).casefold())
    return unicodedata.normalize("NFC", bare).translate(_LETTERS)


def stem(word: str, language: str = "en") -> str:
    """The stem of a folded word."""
    if language == "en":
        if word.removesuffix("s") in _KEPT:
            return word.removesuffix("s")
        word = _IRREGULAR.get(word) or _BRITISH.sub(lambda match: "or" if match[0] == "our" else "iz", word)
    elif language in _ROMANCE:
        return _ROMANCE_ENDING.sub("", word)
    elif language == "de" and (participle := _GERMAN_PARTICIPLE.fullmatch(word)):
        word = participle[1] + "en"
    stemmers = vars(_local)
    if language not in stemmers:
        stemmers[language] = Stemmer.Stemmer(language, 0)
    root: str = stemmers[language].stemWord(word)
    return root
