from knowledge.search.searcher import search
from sampling.suggestions import suggest, without_greeting
from tests.support.manuals import shelve

MANUAL = {
    "b": (
        "Starting",
        "To wake the unit, press the green button. Hold the green button for at least 3 seconds, and the unit "
        "will go into its deep shutdown mode. A second button can be fitted.",
    ),
    "d": ("Data", "| Feature | Value | Note |\n|---|---|---|\n| Storage temperature | -20 °C to 60 °C | Keep dry |"),
    "o": ("Oil", "The engine oil capacity is 1.7 L. Used oil is harmful."),
    "w": ("Connection order", "1. Plug in the cells. (Note the two black wires)\n2. Fit the fuse."),
}
SUGGESTED = {
    "How long is the button held for shutdown?": ["Hold the green button for at least 3 seconds"],
    "Hi, what is the storage temperature?": ["Storage temperature -20 °C to 60 °C"],
    "What is the engine oil capacity?": ["The engine oil capacity is 1.7 L"],
    "What is the connection order?": ["Plug in the cells", "Fit the fuse"],
    "What is the gear oil capacity?": [],
    "What is the engine oil capacity of the F150?": [],
    "What is the oil pressure?": [],
    "Is the button waterproof?": [],
}


def test_only_what_answers_the_question_is_suggested(namespace, embeddings):
    shelve(namespace, MANUAL)
    found = {asked: suggest(search(without_greeting(asked), namespace=namespace)) for asked in SUGGESTED}
    assert {asked: one.facts if one else [] for asked, one in found.items()} == SUGGESTED
