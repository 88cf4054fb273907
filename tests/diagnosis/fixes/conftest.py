import pytest

from tests.support.fixing import WINTERIZE, proposed, stock, use_builtin
from tests.support.outboard import reply


@pytest.fixture
def winterize(rig, embeddings):
    """A pending fix, for the built-in assistant."""
    use_builtin(rig)
    stock(rig)
    return proposed(rig)["add_ontology_association"]


@pytest.fixture
def outside(rig, embeddings):
    """The same for the scripted assistant, which says that it reads the tuning."""
    stock(rig)
    rig.assistant.script(
        WINTERIZE, reply("I could not find the answer in the manuals.", "battery") | {"tuning_version": 0}
    )
    return proposed(rig)["add_ontology_association"]
