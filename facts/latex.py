"""Write LaTeX as plain text of the same length."""

import re

_SYMBOLS = {
    name: symbol
    for symbol, *names in map(
        str.split,
        (
            *("° circ degree textdegree", "°C celsius", "Ω Omega ohm", "µ mu micro textmu", "Δ Delta", "π pi"),
            *("× times", "· cdot", "± pm", "≤ le leq leqslant", "≥ ge geq geqslant", "< lt", "> gt", "≠ ne neq"),
            *("≈ approx", "~ sim", "→ to rightarrow Rightarrow", "% % percent", "$ $", "& &", "# #", "… dots ldots"),
        ),
    )
    for name in names
}
_NAMES = "|".join(filter(str.isalpha, _SYMBOLS))
_SILENT = frozenset({"left", "right", "displaystyle", "rm", "bf", "it", "!"})
_SUPERSCRIPTS = str.maketrans("0123456789-+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺")
_GROUP = r"\{(?:[^{}\n]|\{[^{}\n]{0,80}\}){0,80}\}"
_FORMULA = re.compile(
    r"\$\$([^$]{1,600})\$\$|\\\[(.{1,600}?)\\\]|\\\((.{1,600}?)\\\)"
    # Not the dollars of "$5 or $10" and "$HOME/$USER".
    r"|(?<!\\)\$((?=[^$\n]{0,300}[\\{])(?:\\\$|[^$\n]){1,300}|[^\s$](?:[^$\n]{0,300}[^\s$/:])?)\$(?!\d)"
    # Commands with no dollars around them, but not the folders of C:\text.
    rf"|((?:(?<![\d.])[\d.]{{1,20}}+)?(?:(?:\^?(?<![A-Za-z:])\\(?:(?:{_NAMES})\b|[,;%])"
    rf"|\\[A-Za-z]{{2,12}}(?:{_GROUP}){{1,2}}|(?<=\d)\{{[,.]\}}|\^{_GROUP})\d{{0,20}}){{1,20}})",
    re.S,
)
_FRACTION = re.compile(r"\\(?:[dts]|nice)?frac\s?(?:\{([^{}]*)\}|(\d))\s?(?:\{([^{}]*)\}|(\d))")
_POWER = re.compile(r"\^(?:\{([-+]?\d+)\}|(\d))")
_COMMAND = re.compile(r"\\([A-Za-z]+|.)(\s?\{)?", re.S)


def as_text(text: str) -> str:
    """Each formula starts where it did, and is padded with spaces."""
    if "\\" not in text and "$" not in text and "{" not in text:
        return text
    return _FORMULA.sub(_padded, text)


def _padded(found: re.Match[str]) -> str:
    words = _written(found[found.lastindex or 0])
    return words.ljust(len(found[0])) if len(words) <= len(found[0]) else found[0]


def _written(formula: str) -> str:
    formula = re.sub(r"(?<=\d)\\[, ](?=\d{3}(?!\d))", "", formula)  # 115\,200
    formula = _FRACTION.sub(lambda part: f" {part[1] or part[2] or ''}/{part[3] or part[4] or ''}", formula)
    formula = _COMMAND.sub(_command, formula.replace("~", " ").replace("--", "-").replace("}{", "} {"))
    formula = _POWER.sub(lambda power: (power[1] or power[2]).translate(_SUPERSCRIPTS), formula)
    formula = re.sub(r"[{}]|\^(?=\{?[°+-])|_(?=[{\d])", "", formula)
    return " ".join(re.sub(r"(?<=[°µ]) +(?=[A-Za-z]\b)", "", formula).split())


def _command(command: re.Match[str]) -> str:
    name, brace = command[1], command[2] or ""
    if name in _SYMBOLS:
        return _SYMBOLS[name] + brace
    if name in _SILENT or (brace and name.isalpha() and name != "sqrt"):
        return brace.strip()  # it only styles its argument
    return (f" {name} " if name.isalpha() and not name.endswith("quad") else " ") + brace
