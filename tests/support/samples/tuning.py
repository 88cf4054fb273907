"""A version of the tuning."""

from knowledge.tuning.versions import change_tuning, current_tuning


def populate(namespace, mark):
    version, tuning = current_tuning()
    term = mark.replace("=", " ")
    changed = tuning.but(
        ontology=[{"term": term, "expansion": mark}],
        fault_codes=[{"code": term, "section": mark}],
        prompt_notes=[mark],
    )
    change_tuning(namespace=namespace, tuning=changed, expected_version=version, actor=mark, reason=mark)
