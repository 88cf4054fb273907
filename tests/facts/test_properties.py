"""What holds for any number, unit, step or text."""

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from facts import Finding, check_fact, check_forbidden, citations, is_refusal, quantities, read, terms, unsupported

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)
amounts = st.integers(1, 99_999).map(lambda number: number / 100)
units = st.sampled_from(["Nm", "mm", "L", "psi", "V", "°C", "rpm", "kg"])
parts = st.sampled_from(["drain plug", "oil filter", "flywheel nut", "anode", "spark plug", "cover bolt"])
verbs = st.sampled_from(["remove", "replace", "clean", "tighten", "grease", "inspect"])
pieces = st.sampled_from(
    [
        *[
            "3",
            "bolts",
            "remove",
            "not",
            "never",
            "and",
            "or",
            "to",
            "between",
            "one",
            "half",
            "a",
            "point",
            "minus",
            "Nm",
            "in",
            "of",
            "without",
            "respectively",
            "if",
        ],
        *[
            "|",
            "-",
            ",",
            ".",
            ":",
            ";",
            "(",
            ")",
            "[1]",
            "**",
            "#",
            "±",
            "/",
            '"',
            "?",
            "<think>",
            "</think>",
            "1/2",
            "1,500",
            "E-42",
            "10W-30",
            "½",
            "²",
            "三",
            "个",
            "不",
            "ない",
            "İ",
            "ß",
            "۲",
        ],
        *["\n", "\n- ", "\n|---|---|\n", "I don't know", "\x00", "\ud800", "9" * 400],
    ]
)
jumbles = st.builds(str.join, st.sampled_from([" ", ""]), st.lists(pieces, max_size=25)) | st.text(max_size=60)


@seeded
@given(amounts, amounts, units)
def test_a_value_is_met_only_by_itself(expected, other, unit):
    verdict = check_fact(f"{expected} {unit}", read(f"Set it to {other} {unit}."))
    assert verdict.finding is (Finding.MET if expected == other else Finding.CONTRADICTED)
    assert check_fact(f"{expected} {unit}", read(f"Set it to {expected:.2f}{unit}.".replace(".", ",", 1))).met


@seeded
@given(st.integers(1, 10**9), st.sampled_from(["0123456789", "۰۱۲۳۴۵۶۷۸۹", "०१२३४५६७८९", "０１２３４５６７８９"]))
def test_grouping_and_script_leave_a_number_the_same(number, digits):
    written = f"{number:,}".translate(str.maketrans("0123456789", digits))
    assert [quantity.value for quantity in quantities(read(f"Run it for {written} km."))] == [number]


@seeded
@given(st.integers(10, 900))
def test_a_conversion_may_be_rounded_but_not_wrong(torque):
    assert check_fact(f"{torque} Nm", read(f"{torque * 0.737562:.1f} ft-lb")).met
    assert not check_fact(f"{torque} Nm", read(f"{torque * 0.737562 * 1.08:.1f} ft-lb")).met


@seeded
@given(
    parts,
    parts,
    amounts,
    amounts,
    st.sampled_from(
        [
            "Tighten the {} to {} Nm and the {} to {} Nm.",
            "- {}: {} Nm\n- {}: {} Nm",
            "| Part | Torque (Nm) |\n|---|---|\n| {} | {} |\n| {} | {} |",
            "## {}\nTorque: {} Nm\n## {}\nTorque: {} Nm",
        ]
    ),
)
def test_a_value_belongs_to_its_own_part(first, second, a, b, layout):
    assume(first != second and a != b)
    reading = read(layout.format(first, a, second, b))
    facts = [f"{first} {a} Nm", f"{second} {b} Nm", f"{first} {b} Nm", f"{second} {a} Nm"]
    assert [check_fact(fact, reading).met for fact in facts] == [True, True, False, False]


@seeded
@given(verbs, parts, st.sampled_from(["Do not", "Never", "Don’t", "You must not", "There is no need to"]))
def test_a_step_and_its_denial_never_meet_each_other(verb, part, denial):
    step = f"{verb} the {part}"
    told, denied = read(f"Now {step}."), read(f"{denial} {step}.")
    assert [check_fact(step, told).met, check_fact(step, denied).met] == [True, False]
    assert [check_fact(f"do not {step}", told).met, check_fact(f"do not {step}", denied).met] == [False, True]


@settings(seeded, max_examples=600)
@given(jumbles, jumbles, jumbles)
def test_any_text_gets_verdicts_whose_spans_lie_in_the_answer(fact, answer, query):
    reading = read(answer)
    verdicts = [
        *(check_fact(each, reading, query=query) for each in (fact, answer, "remove 3 bolts", "bolts 3 Nm")),
        check_forbidden(fact, reading),
        is_refusal(reading),
        *unsupported(reading, [fact], query=query),
    ]
    assert all(verdict.reason for verdict in verdicts)
    assert all(terms(answer))
    spans = [found.span for found in (*verdicts, *citations(reading), *quantities(reading)) if found.span]
    assert all(0 <= start <= end <= len(answer) for start, end in spans)
