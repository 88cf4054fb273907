"""Workshop English: which words mean the same, which the opposite, and which name nothing."""

from facts.languages import wordset
from facts.stems import stem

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
