"""What is no part of an answer's wording, and what only dresses it."""

import pytest

from facts import check_fact, citations, read


def prose(answer):
    wording = read(answer).wording
    assert len(wording) == len(answer)
    return " ".join(wording.split())


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("[THINK]", "[/THINK]"),
        ("[thinking]", "[/thinking]"),
        ("<seed:think>", "</seed:think>"),
        ("◁think▷", "◁/think▷"),
        ('<Think duration="3">', "</Think>"),
        ("&lt;think&gt;", "&lt;/think&gt;"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
        ('<details type="reasoning" done="true">\n<summary>Thought for 3 seconds</summary>', "</details>"),
        ('<details style="color:gray" open> <summary> Thinking... </summary>', "</details>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
        ("analysis", "assistantfinal"),
        ("```thinking\n", "```"),
    ],
)
def test_reasoning_is_blanked_with_or_without_its_end(start, end):
    assert prose(f"{start}Maybe 27 Nm.{end}Use 72 Nm.") == "Use 72 Nm."
    assert prose(f"{start}Maybe 27 Nm.") == ""


@pytest.mark.parametrize("end", ["[/THINK]", "◁/think▷", "</seed:think>", "<|end|><|channel|>final<|message|>"])
def test_reasoning_may_lack_its_start(end):
    assert prose(f"Maybe 27 Nm.{end}Use 72 Nm.") == "Use 72 Nm."


def test_an_ordinary_details_block_is_read():
    assert prose("See below. <details><summary>Torque</summary>27 Nm</details>") == "See below. Torque 27 Nm"
    assert prose("<think>Use </details> or ``` for 72 Nm?</think>27 Nm") == "27 Nm"


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (r"$0{,}45\,\text{L}$", "0,45 L"),
        (r"0{,}45\,\text{L}", "0,45 L"),
        (r"$\mathbf{27}$ Nm", "27 Nm"),
        (r"\(27\ \mathrm{N\cdot m}\)", "27 N· m"),
        (r"$82^\circ\text{C}$", "82°C"),
        (r"$-20\,^{\circ}\mathrm{C}$", "-20 °C"),
        (r"$\frac{3}{8}$ in", "3/8 in"),
        (r"$1\tfrac12$ in", "1 1/2 in"),
        (r"$4.7\,\text{k}\Omega$", "4.7 kΩ"),
        (r"$47\,\mu\text{F}$", "47 µF"),
        (r"\[ 0.15 \pm 0.05 \text{ mm} \]", "0.15 ± 0.05 mm"),
        (r"$$\boxed{70 \times 135}$$", "70 × 135"),
        (r"$\geq 90\%$", "≥ 90%"),
        (r"90\%", "90%"),
        (r"$115\,200$ baud", "115200 baud"),
        (r"$12\,\text{m}^3$ of $\text{CO}_2$", "12 m³ of CO2"),
        (r"\SI{27}{\newton\metre}", "27 newton metre"),
        ("CO₂ or CO<sub>2</sub>", "CO2 or CO2"),
    ],
)
def test_a_formula_reads_as_prose(formula, words):
    assert prose(formula) == words
    assert check_fact(words, read(f"It is {formula}.")).met


@pytest.mark.parametrize("text", ["It costs $5 or $10.", "From $5-$10.", "Open $HOME/$USER.", r"Open C:\times\mu."])
def test_prices_and_paths_are_no_formulas(text):
    assert prose(text) == text


@pytest.mark.parametrize(
    "answer", ["!Conf/xPresetLFP [45]", "Send `preset [45]`.", "```\npreset [45]\n```", "Set capacity = [45]."]
)
def test_brackets_in_code_hold_a_value(answer):
    assert citations(read(answer)) == []
    assert check_fact("45", read(answer)).met


@pytest.mark.parametrize("answer", ["Send `preset` [45].", "It does 9 km/h [45].", "Stop![45]", "It costs $9 [45]."])
def test_brackets_beside_code_still_cite(answer):
    assert [citation.index for citation in citations(read(answer))] == [45]


@pytest.mark.parametrize(
    ("answer", "places"),
    [("[CONTEXT 0]", [1]), ("[CONTEXT 2]", [3]), ("[Context 0], (context 1)", [1, 2]), ("[Context 1]", [1])],
)
def test_contexts_may_be_numbered_from_zero(answer, places):
    assert [citation.index for citation in citations(read(answer))] == places
