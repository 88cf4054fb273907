"""Stems, and the vocabulary of workshop English: synonyms, opposites, actions, and words that name no thing."""

import re
import threading
import unicodedata

import Stemmer

from facts.languages import wordset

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


_SYNONYMS = {
    stem(word): stem(group.split()[0])
    for group in (
        "remove unscrew undo detach unbolt",
        "replace replacement change renew swap",
        "check inspect inspection examine verify",
        "install installation fit refit reinstall",
        "tighten retighten",
        "loosen slacken",
        "disconnect unplug unhook",
        "connect reconnect",
        "turn rotate",
        "press push depress",
        "fill refill",
        "counterclockwise anticlockwise ccw",
        "clockwise cw",
        "clog block obstruct",
        "faulty defective",
        "gasoline petrol",
        "engine motor",
        "wrench spanner",
        "intake inlet",
        "goggles glasses",
        "maximum max",
        "minimum min",
        "specification spec",
        "temperature temp",
        "without excluding",
        "restart reboot",
        "allow let",
        "close shut",
    )
    for word in group.split()
}


def key_of(word: str) -> str:
    """What a folded English word is matched by."""
    root = stem(word)
    return _SYNONYMS.get(root, root)


def keys(text: str) -> frozenset[str]:
    return frozenset(map(key_of, text.split()))


# A verb with its particle, which may stand apart from it: "take the cover off".
PHRASAL = {
    (key_of(verb), particle): key_of(meaning)
    for verb, particle, meaning in map(
        str.split,
        (
            *("take off remove", "take out remove", "pull out remove", "pull off remove", "lift off remove"),
            *("lift out remove", "turn off stop", "switch off stop", "shut off stop", "shut down stop"),
            *("power off stop", "power down stop", "turn on start", "switch on start", "power on start"),
            *("top up fill", "top off fill", "put on wear", "swap out replace"),
        ),
    )
}
ACTIONS = keys("""remove replace check install tighten loosen disconnect connect turn press fill drain clean flush apply
    add adjust set use reuse run start stop open close wear keep hold lubricate grease bleed charge test measure
    wait let allow pull lift raise insert attach secure release reset restart torque wipe rinse mix pour store
    touch smoke operate discard engage disengage lock unlock increase decrease reduce enable disable repair prime
    unload put take leave move shift spray wash relieve calibrate update locate find crank unlatch""")
# Words of an answer that don't name the thing which a value belongs to.
GENERIC = ACTIONS | keys("""specification specified value figure setting rating rated recommend require correct proper
    right manual service manufacturer factory according state say list give call show indicate mean answer standard
    normal typical nominal final total exact actual amount quantity qty pc pcs piece
    number count range limit maximum minimum least
    most more less up down back out off over under above below within between exceed go get come read reach equal
    first next last again still only all one new same follow step note important warning caution yes well good ok okay
    wrench tool time interval capacity torque pressure temperature voltage current gap clearance speed size length
    weight resistance level volume unit code error fault part item detail page section table see refer hand snug even
    sorry correction wait mistake think believe best way case like want look know sit stay expect aim target shoot
    suggest advise ideal ideally usual general specific particular generally instruction documentation document based
    provide information source short quick simple carefully fully until ok sure begin end result run""")
# Those of them that can be the first half of a part's name.
NAMING = keys("drain fill test check lock bleed grease stop start reset pressure temperature speed level voltage")
# What a unit already says: "27 Nm" needs no "torque".
IMPLIED = {
    dimension: keys(f"{words} set use specification value")
    for dimension, words in {
        "torque": "torque tighten",
        "volume": "capacity volume hold take quantity amount",
        "pressure": "pressure inflate",
        "temperature": "temperature",
        "voltage": "voltage",
        "current": "current draw",
        "resistance": "resistance",
        "rotation": "speed",
        "speed": "speed",
        "time": "interval time",
        "mass": "weight weigh",
        "power": "power output",
        "frequency": "frequency",
        "code": "code error fault mean indicate part number",
    }.items()
}
# After another noun these make a different thing: the oil filter isn't the oil.
PARTS = keys("""filter pump cap cover sensor hose plug housing gasket seal switch relay fuse tank cooler bracket washer
    gauge light charger box tray pulley tensioner guard""")
HARMS = keys("""damage destroy ruin harm injure injury kill burn crack strip leak fail failure void explode explosion
    fire seize overheat warp risk danger dangerous hazard fatal shock""")
CORRECTIONS = wordset("actually correction sorry mistake correct actual revised updated now meant rather instead")
PAST = wordset("older previous previously former formerly earlier originally outdated obsolete superseded legacy")
MAYBE = wordset(", maybe perhaps possibly")
STAGES = keys("initial final stage pass new") | {"1th", "2th"}
LABELS = wordset(
    "step steps page pages p pp figure fig section chapter table item note passage paragraph option grade class"
)

_OPPOSITES: dict[str, set[str]] = {}
for _group in (  # noqa: SIM905
    "remove install,tighten loosen,open close,start stop,on off,up down,positive negative,left right,front rear,"
    "front back,upper lower,top bottom,high low,hot cold,warm cold,hot cool,wet dry,intake exhaust,intake outlet,"
    "input output,inner outer,inside outside,increase decrease,increase reduce,raise lower,fill drain,add drain,"
    "replace reuse,discard reuse,new old,press pull,press release,enable disable,maximum minimum,above below,"
    "forward reverse neutral,port starboard,rich lean,fast slow,long short,full empty,male female,north south,"
    "east west,ac dc,series parallel,horizontal vertical,first last,primary secondary,gasoline diesel,"
    "red green blue yellow black white orange brown amber,solid flashing,solid blinking,manual automatic"
).split(","):
    for _key in keys(_group):
        _OPPOSITES.setdefault(_key, set()).update(keys(_group) - {_key})
_REVERSING = ("un", "dis", "de", "non", "counter", "anti")


def opposites(word: str, key: str) -> frozenset[str]:
    found = set(_OPPOSITES.get(key, ()))
    if len(word) > 3:
        found.update(
            stem(prefix + word) for prefix in _REVERSING
        )  # not its synonyms: "remove" is no opposite of "screw"
        found.update(key_of(word[len(p) :]) for p in _REVERSING if word.startswith(p) and len(word) > len(p) + 3)
    return frozenset(found - {key})
