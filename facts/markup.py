"""Removes what is not part of an answer's wording: a model's reasoning, LaTeX, citation markers and HTML.

Each step keeps the text's length, so an offset into the result is also an offset into the original answer.
"""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from facts.verdicts import Span

# Reasoning.
_REASONING_NAME = (
    r"(?:\w{1,20}:)?(?:think|thinking|thoughts?|reasoning|reflection|analysis|scratch_?pad|inner_monologue)"
)
_PROSE_NAME = r"(?:think|thinking|thought|reasoning)"  # [Analysis] may head a part of the answer
# An end marker closes only a start marker of the same kind, since reasoning may quote other markup.
_REASONING_MARKER = re.compile(
    rf"(?P<start_tag>(?:<|&lt;|◁)\|?{_REASONING_NAME}(?:\s[^<>]{{0,300}}(?<!/))?\|?(?:>|&gt;|▷)|\[{_PROSE_NAME}\](?![(:])"
    rf"|<\|(?:begin|start)_(?:of_)?{_REASONING_NAME}\|>|<\|channel>thought)"
    rf"|(?P<end_tag>(?:<|&lt;|◁)\|?/{_REASONING_NAME}\s?\|?(?:>|&gt;|▷)|\[/{_PROSE_NAME}\]|<\|end_(?:of_)?{_REASONING_NAME}\|>|<channel\|>)"
    r"|(?P<start_details><details\s[^<>]{0,300}?\b(?:type|class)=[\"']?(?:reasoning|think|thought|tool_calls)[^<>]*+>"
    rf"|<details(?:\s[^<>]{{0,300}})?>\s{{0,20}}<summary>\W{{0,20}}{_PROSE_NAME}\b)"
    r"|(?P<end_details></details>)"
    # gpt-oss. A server that drops the special tokens leaves "analysis...assistantfinal".
    r"|(?P<start_channel>(?:<\|start\|>assistant)?<\|channel\|> ?(?:analysis|commentary)|\A(?-i:analysis(?=[A-Z])))"
    r"|(?P<end_channel>(?:<\|start\|>assistant)?<\|channel\|> ?final|(?-i:assistantfinal))"
    rf"|(?P<start_fence>```{_PROSE_NAME}\b)|(?P<end_fence>```)",
    re.I,
)
_MAY_HOLD_REASONING = re.compile(r"<|◁|&lt;|\[/?(?i:th|reas)|```")
_SPECIAL_TOKEN = re.compile(r"<\|\w{1,30}\|>")


# LaTeX.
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
_SYMBOL_NAMES = "|".join(filter(str.isalpha, _SYMBOLS))
_SILENT = frozenset({"left", "right", "displaystyle", "rm", "bf", "it", "!"})
_SUPERSCRIPTS = str.maketrans("0123456789-+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺")
_GROUP = r"\{(?:[^{}\n]|\{[^{}\n]{0,80}\}){0,80}\}"
_FORMULA = re.compile(
    r"\$\$([^$]{1,600})\$\$|\\\[(.{1,600}?)\\\]|\\\((.{1,600}?)\\\)"
    # Not the dollars of "$5 or $10" and "$HOME/$USER".
    r"|(?<!\\)\$((?=[^$\n]{0,300}[\\{])(?:\\\$|[^$\n]){1,300}|[^\s$](?:[^$\n]{0,300}[^\s$/:])?)\$(?!\d)"
    # Commands with no dollars around them, but not the folders of C:\text.
    rf"|((?:(?<![\d.])[\d.]{{1,20}}+)?(?:(?:\^?(?<![A-Za-z:])\\(?:(?:{_SYMBOL_NAMES})\b|[,;%])"
    rf"|\\[A-Za-z]{{2,12}}(?:{_GROUP}){{1,2}}|(?<=\d)\{{[,.]\}}|\^{_GROUP})\d{{0,20}}){{1,20}})",
    re.S,
)
_FRACTION = re.compile(r"\\(?:[dts]|nice)?frac\s?(?:\{([^{}]*)\}|(\d))\s?(?:\{([^{}]*)\}|(\d))")
_POWER = re.compile(r"\^(?:\{([-+]?\d+)\}|(\d))")
_LATEX_COMMAND = re.compile(r"\\([A-Za-z]+|.)(\s?\{)?", re.S)


# Citations.
_KIND = r"(?:doc(?:ument)?|source|src|ref(?:erence)?|passage|chunk|context|cite|citation)s?"
_ITEM = rf"(?:{_KIND}[ _:#-]{{0,2}}|\^)?\d{{1,3}}\^?"
_CITATION = re.compile(
    rf"\[\[?(?P<numbers>{_ITEM}(?: ?[,;–-] ?{_ITEM}){{0,20}})\]\]?(?:\([^()\s]{{1,500}}\))?"
    rf"|\((?P<bracketed>{_KIND} ?\d{{1,3}}(?:(?:, ?| and | & )(?:{_KIND} ?)?\d{{1,3}}){{0,20}})\)"
    r"|【(?P<dagger>\d{1,3}(?::\d{1,3})?(?:†[^【】\n]{0,200})?)】"
    rf"|\[(?:{_KIND} ?: ?|\^)(?P<title>[^\[\]\n]{{1,200}})\]"
    r"|\[ID: ?(?P<from_zero>\d{1,3})(?:\]|\$\$)|##(?P<hashed>\d{1,3})(?:\]|\$\$)"
    r"|\(sources?: ?(?P<aside>[^()\n]{1,200})\)",
    re.I,
)
_NUMBERS = re.compile(rf"({_ITEM})(?: ?[–-] ?(\d{{1,3}}))?", re.I)
_LONGEST_RUN = 20
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]{1,500}`", re.S)
# What takes brackets as its argument or index: "!Conf/xPreset [45]", "limits = [45]", "cell_volts[3]".
_COMMAND = re.compile(r"(?:(?<![^\s*\"(])[!?$=][A-Za-z][\w/.-]*[\w] ?|= ?|[a-z]_[a-z]\w*)\Z")
_CONTEXT_ZERO = re.compile(r"context[ _:#-]{0,2}0\b", re.I)


# HTML, Markdown and look-alike characters.
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_LINE_BREAK = re.compile(r"<br ?/?>", re.I)
_SUBSCRIPT = re.compile(r"<sub>(\w{1,10})</sub>", re.I)
_BLOCK_END = re.compile(r"</(?:p|li|ul|ol|tr|div|h[1-6]|details|summary)>", re.I)
_NOISE = re.compile(
    r"~~[^~\n]{1,200}~~"  # struck out, so withdrawn
    r"|\]\([^()\s]{1,500}\)"
    r"|</?(?:a|b|i|u|p|em|strong|code|span|div|li|ul|ol|h[1-6]|table|thead|tbody|tr|td|th|sup|sub|details|summary)"
    r"(?: [^<>]{0,300})?>"
    r"|&nbsp;|\\[()\[\]]|\{|\}|`"
)
# A footnote's mark on a value: 85² Nm, 85 Nm¹, 5 m⁽²⁾. Not a power: 10³, 2⁸, m², min⁻¹.
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_FOOTNOTE = re.compile(
    rf"(?=[{_RAISED}⁽ᵃᵇᶜᵈ])(?<![{_RAISED}⁻⁺])(?:⁽?[{_RAISED}]{{1,2}}⁾|(?<=\w)(?:[ᵃᵇᶜᵈ]⁾?|¹(?![{_RAISED}/]))"
    rf"|(?<=\d)(?<!(?<![\d.,])10)(?<!(?<![\d.,])2)[{_RAISED}]{{1,2}}(?= ?(?:[°%]|(?!x\b)[A-Za-zµΩ])))"
)
_LOOKALIKES = {
    **dict.fromkeys("−–‐‑‒﹣", "-"),
    **dict.fromkeys("’‘ʼ′", "'"),
    **dict.fromkeys("“”„«»″", '"'),
    **dict.fromkeys("〜～", "~"),
    **dict.fromkeys("º˚", "°"),
    **dict.fromkeys("\u2028\u2029\x85", "\n"),
    **dict.fromkeys("\u200b\ufeff\u200e\u200f", " "),
    **dict.fromkeys("、،٬", ","),
    **dict(zip("₀₁₂₃₄₅₆₇₈₉", "0123456789", strict=True)),
    "٫": ".",
    "⁄": "/",
    "؟": "?",
    "！": "。",
}


@dataclass(frozen=True)
class Citation:
    label: str
    index: int | None  # 1-based place among the sources; None when the source is cited by name
    span: Span


def without_reasoning(text: str) -> str:
    """A block may lack its end (the answer was cut off) or its start (the prompt held it). Offsets are kept."""
    if not (_MAY_HOLD_REASONING.search(text) or text.startswith("analysis") or "assistantfinal" in text):
        return text
    parts: list[str] = []
    done, inside = 0, ""
    for marker in _REASONING_MARKER.finditer(text):
        role, family = str(marker.lastgroup).split("_")
        if role == "start" and not inside:
            parts.append(text[done : marker.start()])
            done, inside = marker.start(), family
        elif role == "end" and (family == inside or (not inside and family in ("tag", "channel"))):
            parts.append(" " * (marker.end() - done))
            done, inside = marker.end(), ""
    parts.append(" " * (len(text) - done) if inside else text[done:])
    return _SPECIAL_TOKEN.sub(lambda token: " " * len(token[0]), "".join(parts))


def find_citations(text: str) -> Iterator[Citation]:
    has_context_zero = _CONTEXT_ZERO.search(text) is not None
    for marker in _citation_markers(text):
        if name := marker["title"] or marker["aside"]:
            yield Citation(name.strip(), None, marker.span())
        elif label := marker["from_zero"] or marker["hashed"]:
            # RAGFlow's [ID:0] and ##0$$.
            yield Citation(label, int(label) + 1, marker.span())
        elif marker["dagger"]:
            place, _, name = marker["dagger"].partition("†")
            # In 【4:0†manual.pdf】 the numbers count messages and search hits, not sources.
            yield Citation(name.strip() or place, None if ":" in place else int(place), marker.span())
        else:
            numbers = marker["numbers"] or marker["bracketed"]
            # AnythingLLM numbers its passages from [CONTEXT 0].
            shift = "CONTEXT" in (numbers.upper() if has_context_zero else numbers)
            for label, last in _NUMBERS.findall(numbers):
                first = int("".join(filter(str.isdecimal, label)))
                yield Citation(label.strip("^"), first + shift, marker.span())
                if last:
                    rest = range(first + 1, int(last) + 1)
                    for index in rest if 0 < len(rest) <= _LONGEST_RUN else [int(last)]:
                        yield Citation(str(index), index + shift, marker.span())


def wording(text: str) -> str:
    """The text without reasoning, citation markers and markup, with plain digits, dashes and quotes."""
    text = plain(_without_citations(without_reasoning(text)))
    if "<" in text:
        text = _SUBSCRIPT.sub(lambda match: match[1].ljust(len(match[0])), text)
        text = _LINE_BREAK.sub(lambda match: ";".ljust(len(match[0])), text)
        text = _BLOCK_END.sub(lambda match: "\n".rjust(len(match[0])), text)
    return _NOISE.sub(_blank, text)


def plain(text: str) -> str:
    """The text with LaTeX written out, with ASCII digits, dashes and quotes, and without footnote marks."""
    text = _without_latex(text)
    if text.isascii():
        return text
    return _FOOTNOTE.sub(_blank, _NOT_ASCII.sub(lambda match: _plain_character(match[0]), text))


def _without_latex(text: str) -> str:
    """Each formula starts where it did, and is padded with spaces."""
    if "\\" not in text and "$" not in text and "{" not in text:
        return text
    return _FORMULA.sub(_padded, text)


def _padded(found: re.Match[str]) -> str:
    words = _formula_as_text(found[found.lastindex or 0])
    return words.ljust(len(found[0])) if len(words) <= len(found[0]) else found[0]


def _formula_as_text(formula: str) -> str:
    formula = re.sub(r"(?<=\d)\\[, ](?=\d{3}(?!\d))", "", formula)  # 115\,200
    formula = _FRACTION.sub(lambda part: f" {part[1] or part[2] or ''}/{part[3] or part[4] or ''}", formula)
    formula = _LATEX_COMMAND.sub(_command, formula.replace("~", " ").replace("--", "-").replace("}{", "} {"))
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


def _without_citations(text: str) -> str:
    """The text with its markers blanked out."""
    parts, done = [], 0
    for marker in _citation_markers(text):
        parts += [text[done : marker.start()], " " * len(marker[0])]
        done = marker.end()
    return "".join(parts) + text[done:]


def _citation_markers(text: str) -> Iterator[re.Match[str]]:
    code = [edge for found in _CODE.finditer(text) for edge in found.span()] if "`" in text else []
    for marker in _CITATION.finditer(text):
        start = marker.start()
        is_bare = (marker["numbers"] or "")[:1].isdecimal()
        if not (is_bare and (bisect(code, start) % 2 or _COMMAND.search(text, max(0, start - 80), start))):
            yield marker


def _blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


@lru_cache(maxsize=8192)
def _plain_character(character: str) -> str:
    if character in _LOOKALIKES:
        return _LOOKALIKES[character]
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if character.isspace():
        return " "
    if "！" <= character <= "～":
        return unicodedata.normalize("NFKC", character)
    return character
