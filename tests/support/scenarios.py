"""A diagnostic query for tests."""

OVERHEATING = {
    "query": "The engine overheats at idle",
    "type": "diagnostic",
    "scenario": {
        "telemetry": {"coolant_c": 104},
        "path": "overheating",
        "diagnosis": "worn impeller",
        "repair_confidence": 0.8,
        "spare_checks": 0,
        "steps": [
            {"check": "Is pilot water flowing?", "finding": "No water comes out.", "rules_out": ["stuck thermostat"]},
            {"check": "Is the intake blocked?", "finding": "The intake is clear.", "rules_out": ["blocked intake"]},
        ],
    },
}


def overheating(**scenario):
    return {**OVERHEATING, "scenario": {**OVERHEATING["scenario"], **scenario}}
