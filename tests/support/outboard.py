"""A small manual for diagnosis, and replies that draw on it."""

from diagnosis.diagnoses import diagnose_run

SECTIONS = {
    "thermostat": (
        "Cooling > Thermostat",
        "Let the engine cool down first. Remove the 3 bolts and lift the cover off.",
    ),
    "alarm": ("Cooling > Overheat alarm", "When the buzzer sounds, stop the engine and clear the water intake."),
    "storing": (
        "Storing",
        "Before a long period out of use, drain the vapor separator and flush the cooling passages.",
    ),
    "oil": ("Lubrication > Engine oil", "The oil capacity is 3.5 L. Tighten the drain plug to 27 Nm."),
    "battery": ("Battery", "Disconnect the negative cable first. Charge the battery once a month."),
    "torques": ("Torques", "| Part | Torque (Nm) |\n|---|---|\n| Spark plug | 25 |"),
    "torques-2": ("", "| Propeller nut | 55 |\n| Anode screw | 8 |"),
}


def source(chunk_id, *fields):
    title, text = SECTIONS[chunk_id]
    whole = {"chunk_id": chunk_id, "document_id": "manual", "title": title, "text": text}
    return {name: whole[name] for name in fields or whole}


def reply(answer, *sources):
    return {"answer": answer, "sources": [source(one) if isinstance(one, str) else one for one in sources]}


def diagnosed(rig, query, fact, given, **fields):
    """Add a query, have the target reply so, run, and diagnose."""
    rig.add(query, expected_facts=[fact] if fact else [], **fields)
    rig.assistant.script(query, given)
    [diagnosis] = diagnose_run(namespace=rig.namespace, run=rig.run(), actor="test")
    return diagnosis
