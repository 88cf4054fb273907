"""The small words of each language that the grader knows, and a guess at a text's language."""

from dataclasses import dataclass


def wordset(text: str) -> frozenset[str]:
    return frozenset(text.split())


@dataclass(frozen=True, eq=False)
class Language:
    """Words are lower case and unaccented."""

    code: str
    stop_words: frozenset[str]
    negators: frozenset[str]
    joiners: dict[str, str]  # words that start a clause, each with its English equivalent
    negates_backwards: bool = False  # "den Motor nicht starten"


def _joiners(text: str) -> dict[str, str]:
    return {pair.partition("=")[0]: pair.rpartition("=")[2] for pair in text.split()}


ENGLISH = Language(
    "en",
    wordset("""a an the this that these those it its they them their you your we our i me my he she his her him there
    here is are was were be been being am do does did done has have had having will would shall should can could may
    might must of to in into onto on at by for from with as about around approximately approx roughly per via than
    also just very too please both each every any some such what who whom whose how why where always now s ll re ve
    between during throughout upon sure ensure make makes need needs needed using"""),
    wordset("""not no never cannot nor neither none dont doesnt didnt wont cant shouldnt mustnt neednt isnt arent wasnt
    werent hasnt havent hadnt couldnt wouldnt avoid avoids avoiding refrain skip skipping nothing""")
    | wordset("inte ikke nem tidak jangan degil لا نیست نکنید نباید هرگز नहीं मत"),  # English is also the fallback
    _joiners("""and or nor=or but then while whilst=while whereas=but however=but although=but though=but if
    whether=if unless when whenever=when once=after until before prior=before after because since=because so
    otherwise=but which except versus=but vs=but"""),
)


def _language(code: str, stop_words: str, negators: str, joiners: str, *, backwards: bool = False) -> Language:
    # Short answers are easily taken for another language, so English negation always counts.
    return Language(
        code,
        wordset(stop_words) | wordset("a the of to in is"),
        wordset(negators) | wordset("not never"),
        _joiners(f"and or but {joiners}"),
        backwards,
    )


_OTHERS = (
    _language(
        "de",
        """der die das den dem des ein eine einen einem einer sie es ist sind wird werden muss mussen soll sollte
        sollten darf durfen mit von vom zu zum zur im auf fur bei am an bitte alle betragt ich sich""",
        "nicht nie niemals kein keine keinen keinem keiner keinesfalls vermeiden verboten",
        "und=and oder=or aber=but sondern=but dann=then danach=then wenn=if falls=if bevor=before nachdem=after",
        backwards=True,
    ),
    _language(
        "fr",
        """le la les l un une des du de d au aux est sont etre doit doivent il elle vous votre je ce cette sur dans
        pour avec par en tous toutes faut veuillez""",
        "no ne n pas jamais aucun aucune evitez eviter interdit",
        "et=and ou=or mais=but puis=then ensuite=then si=if avant=before apres=after lorsque=when",
        backwards=True,
    ),
    _language(
        "es",
        "el la los las un una unos del de al es son ser debe deben se su sus con por para en cada hay esta usted",
        "no nunca jamas ningun ninguna ni evite evitar prohibido",
        "y=and o=or pero=but sino=but luego=then si=if antes=before despues=after cuando=when",
    ),
    _language(
        "it",
        "il lo la gli le l un una del della dei delle di da al alla con per ogni sono deve essere nel",
        "no non mai nessun nessuna evitare vietato",
        "e=and o=or ma=but poi=then se=if prima=before dopo=after",
    ),
    _language(
        "pt",
        "o os as um uma do da dos das de ao com por para em na no cada deve ser sao voce",
        "nao nunca jamais nenhum nenhuma evite proibido",
        "e=and ou=or mas=but se=if antes=before depois=after",
    ),
    _language(
        "nl",
        "de het een van met op voor zijn moet moeten wordt worden je u elke",
        "niet nooit geen vermijd verboden",
        "en=and maar=but als=if voordat=before nadat=after",
        backwards=True,
    ),
)
_RUSSIAN = _language("ru", "в на с к по для из до каждые", "не нет нельзя никогда запрещено", "и=and или=or но=but")
LANGUAGES = {language.code: language for language in (ENGLISH, *_OTHERS, _RUSSIAN)}
_SIGNS = {
    language: frozenset({*language.stop_words, *language.negators, *language.joiners})
    - wordset("a the of to in is and or but not never no as do an am on so per e o l d n u y")
    for language in _OTHERS
}
_ANY_SIGN = frozenset().union(*_SIGNS.values())
_ENGLISH_SIGNS = (ENGLISH.stop_words - _ANY_SIGN - wordset("a in an as do am was will me")) | wordset(
    "and or not use check remove replace tighten torque bolt bolts rod oil engine"  # "con rod bolts" isn't Spanish
)


def guess_language(text: str) -> Language:
    """English unless another language's small words outnumber its own. Unspaced scripts need no guess."""
    sample = text.lstrip()[:2000].lower()
    if not sample.isascii() and sum("а" <= letter <= "я" for letter in sample[:60]) * 3 > len(sample[:60]):
        return _RUSSIAN
    listed = sample.replace(" l'", " le ").replace(" d'", " de ").split()
    if _ANY_SIGN.isdisjoint(listed):
        return ENGLISH
    words = set(listed)
    best = max(_OTHERS, key=lambda language: len(words & _SIGNS[language]))
    return best if len(words & _SIGNS[best]) > len(words & _ENGLISH_SIGNS) else ENGLISH
