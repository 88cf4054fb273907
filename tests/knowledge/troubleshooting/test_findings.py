import pytest

from knowledge.troubleshooting.dialogue import Unmatched, understand
from knowledge.troubleshooting.tree import Branch, Node

INTAKE = ("Is the intake blocked?", "yes", "no")
PILOT = ("Is pilot water flowing?", "No water comes out.", "A steady stream flows.")
SMOKE = ("What colour is the smoke?", "White smoke", "Black smoke", "Blue smoke")
STILL = ("Is the fan not running?", "yes", "no")
VOLTS = ("Is the battery below 12 V?", "yes", "no")


@pytest.mark.parametrize(
    ("check", "reply", "meant"),
    [
        (INTAKE, "Yes.", "yes"),
        (INTAKE, "nope", "no"),
        (INTAKE, "No, but I'm not sure why", "no"),
        (INTAKE, "It isn’t.", "no"),
        (INTAKE, "It is.", "yes"),
        (INTAKE, "The intake is clear.", "no"),
        (INTAKE, "It's not clear", "yes"),
        (INTAKE, "The intake is blocked, and I can't get the weed out", "yes"),
        (INTAKE, "The intake is rusty.", Unmatched.UNCLEAR),
        (INTAKE, "Not known.", Unmatched.NOT_KNOWN),
        (INTAKE, "I don't know", Unmatched.NOT_KNOWN),
        (INTAKE, "No idea", Unmatched.NOT_KNOWN),
        (INTAKE, "How do I check the intake?", Unmatched.QUESTION),
        (INTAKE, "...", Unmatched.UNCLEAR),
        (PILOT, "no water comes out", "No water comes out."),
        (PILOT, "No", "No water comes out."),
        (PILOT, "Yes", "A steady stream flows."),
        (PILOT, "Nothing is coming out", "No water comes out."),
        (PILOT, "There's a steady stream", "A steady stream flows."),
        (PILOT, "There is no steady stream of water", "No water comes out."),
        (SMOKE, "It's black", "Black smoke"),
        (SMOKE, "Not black", Unmatched.UNCLEAR),
        (SMOKE, "yes", Unmatched.UNCLEAR),
        (VOLTS, "The battery is at 12.6 V", Unmatched.UNCLEAR),
        (VOLTS, "The battery is above 12 V", "no"),
        (("Does it stall when it isn't warm?", "yes", "no"), "It stalls when it isn't warm", "yes"),
        (("Does it show 'No signal'?", "yes", "no"), "It doesn't show that", "no"),
        (("Does it show 'No signal'?", "yes", "no"), "It shows no signal", "yes"),
        (STILL, "No, it isn't running", "yes"),
        (STILL, "No, it isn't.", "yes"),
        (STILL, "Yes, it is running", "no"),
        (STILL, "Yes.", "yes"),
        (("Is the stream weak?", "yes", "no"), "There is no stream at all", Unmatched.UNCLEAR),
        (("Is the stream weak?", "yes", "no"), "The stream is strong", "no"),
        (("Isn't the fan running?", "yes", "no"), "The fan is running", "yes"),
        (("The fan is running, isn't it?", "yes", "no"), "It is not running", "no"),
        (("Does it fail to start?", "yes", "no"), "It starts", "no"),
        (("Does it fail to start?", "yes", "no"), "It never starts", "yes"),
        (("Is the door unlocked?", "yes", "no"), "The door is locked", "no"),
        (("Is the door locked?", "yes", "no"), "The door is unlocked", "no"),
        (("Is the cable connected?", "yes", "no"), "The cable is disconnected", "no"),
        (("Is the switch on?", "yes", "no"), "The switch is off", "no"),
        (("Does it stall unless the choke is not used?", "yes", "no"), "It stalls", "yes"),
        (("Is this the case: Fan not running?", "yes", "no"), "No, the fan is not running", "yes"),
        (("Voltage?", "< 12 V", "> 12 V"), ">12 V", "> 12 V"),
        (("Does it clunk?", "yes"), "No.", Unmatched.UNFORESEEN),
        (("Ist der Einlass verstopft?", "ja", "nein"), "Der Einlass ist nicht verstopft", "nein"),
    ],
)
def test_a_reply_is_understood_or_said_not_to_be(check, reply, meant):
    node = Node(id="n", check=check[0], findings=[Branch(finding=finding, then="x") for finding in check[1:]])
    heard = understand(node, reply)
    assert getattr(heard, "finding", heard) == meant
