"""Applies a page's own styles: blanks what is struck, removes what is hidden, and says how the rest looks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from knowledge.documents.readers.runs import Position, Run

Declarations = tuple[tuple[str, str, bool], ...]

_PROPERTIES = {"text-decoration", "display", "visibility", "vertical-align", "font-weight", "font-size", "font-family"}
_PROPERTIES |= {"list-style-type", "position", "top", "bottom"}
_SAME_AS = {"text-decoration-line": "text-decoration", "list-style": "list-style-type"}
_STRUCK = {"text-decoration": "line-through"}
_BY_TAG = {
    **dict.fromkeys(("s", "del", "strike"), _STRUCK),
    **{tag: {"font-weight": "bold"} for tag in ("b", "strong")},
    "sup": {"vertical-align": "super"},
    "sub": {"vertical-align": "sub"},
}
# A style sheet in another file is out of reach, so these usual names stand in for it.
_STRUCK_CLASS = re.compile(
    r"(?:text-|is-|text-decoration-)?(?:strike(?:-?through|-?out)?|struck|line-?through|deleted)"
)
# Hidden only until the reader clicks on it.
_FOLDED = re.compile(r"\btab|collaps|accordion|panel|pane\b|toggle|expand|until-found", re.I)
_FOOTNOTE = re.compile(r"footnote|noteref|fnref|\breference\b")
_POINTS = {"pt": 1, "px": 0.75, "rem": 12}


@dataclass
class Styles:
    # An element's own text has the look of this empty run.
    looks: dict[Any, Run] = field(default_factory=dict)
    in_symbol_font: set[Any] = field(default_factory=set)
    list_styles: dict[Any, str] = field(default_factory=dict)
    struck: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)


def apply(root: Any, content: Any) -> Styles:
    """Changes the tree. Only what is left out of `content`, a part of it, is reported."""
    styles, matched = Styles(), _matched(root)
    # Some pages hide their whole body until a script has run.
    holders, waiting = (
        {content, *content.iterancestors(), *root.iterchildren("body")},
        [(root, Run("", size=12), False)],
    )
    while waiting:
        element, inherited, is_inside = waiting.pop()
        style, is_inside = _style(element, matched.get(element, ())), is_inside or element is content
        if element not in holders and (not is_inside or element.tag in ("script", "style", "template")):
            continue
        if element not in holders and _is_hidden(element, style):
            styles.hidden.append(element.text_content())
            if style.get("display") == "none":
                element.drop_tree()
            else:
                _blank(element)
        elif "line-through" in style.get("text-decoration", ""):
            styles.struck.append(element.text_content())
            # It keeps its place: a struck cell still takes a column, and a struck step a number.
            _blank(element)
        else:
            styles.looks[element] = look = _look(element, style, inherited)
            family = style.get("font-family") or element.get("face", "").lower()
            if family.strip("\"' ") == "symbol" or (not family and element.getparent() in styles.in_symbol_font):
                styles.in_symbol_font.add(element)
            if "list-style-type" in style:
                styles.list_styles[element] = style["list-style-type"]
            waiting += [(child, look, is_inside) for child in reversed(element)]
    return styles


def _blank(element: Any) -> None:
    element.text = None
    for inner in element.iterdescendants():
        inner.text = inner.tail = None


def _is_hidden(element: Any, style: dict[str, str]) -> bool:
    if style.get("display") != "none" and style.get("visibility") not in ("hidden", "collapse"):
        return False
    # Wikis hide an equation's MathML behind a picture of it.
    is_equation = len(element) == 1 and element[0].tag == "math"
    names = " ".join(element.get(name, "") for name in ("class", "role", "hidden")).replace("table", "")
    return not (is_equation or _FOLDED.search(names))


def _look(element: Any, style: dict[str, str], inherited: Run) -> Run:
    look = inherited
    if weight := style.get("font-weight"):
        look = replace(look, is_bold=weight.startswith("bold") or (weight.isdecimal() and weight >= "600"))
    if size := re.fullmatch(r"(\d{0,4}\.?\d{1,6})(pt|px|rem|em|%)", style.get("font-size", "")):
        unit = _POINTS.get(size[2]) or inherited.size / (100 if size[2] == "%" else 1)
        look = replace(look, size=min(float(size[1]) * unit, 1000))
    is_small = element.tag in ("sup", "sub", "small") or (element.tag in ("span", "a") and look.size < inherited.size)
    if element.tag not in ("td", "th", "tr") and (position := _position(style, is_small=is_small)):
        look = replace(look, position=position)
    if element.tag == "a" and "#" in element.get("href", ""):
        is_named = _FOOTNOTE.search(f"{element.get('class', '')} {element.get('role', '')}")
        if look.position == "raised" or (is_named and element.text_content().strip().isdecimal()):
            look = replace(look, position="footnote")
    elif look.position == "raised" and element.getparent().tag == "a" and "#" in element.getparent().get("href", ""):
        look = replace(look, position="footnote")
    return look


def _position(style: dict[str, str], *, is_small: bool) -> Position:
    aligned = style.get("vertical-align", "")
    if aligned in ("super", "sub"):
        return "raised" if aligned == "super" else "lowered"
    if not is_small:
        return ""
    # The usual reset style sheets put <sup> back on the baseline, and shift it with `top`.
    rise = 1 if aligned in ("top", "text-top") else _amount(aligned)
    if style.get("position") == "relative":
        rise = -_amount(style.get("top", "")) or _amount(style.get("bottom", "")) or rise
    return "raised" if rise > 0 else "lowered" if rise < 0 else ""


def _amount(length: str) -> float:
    number = re.match(r"-?\d{0,4}\.?\d{1,6}", length)
    return float(number[0]) if number else 0


def _style(element: Any, from_sheets: Declarations) -> dict[str, str]:
    style = dict(_BY_TAG.get(element.tag, ()))
    if any(map(_STRUCK_CLASS.fullmatch, element.get("class", "").lower().split())):
        style |= _STRUCK
    if "hidden" in element.attrib:
        style["display"] = "none"
    declared = from_sheets + (_inline(text) if (text := element.get("style")) else ())
    return style | {name: value for name, value, _ in sorted(declared, key=lambda declaration: declaration[2])}


def _matched(root: Any) -> dict[Any, Declarations]:
    """Each element's declarations from the page's style sheets, the weakest first."""
    sheets = [sheet.text or "" for sheet in root.iter("style") if _is_for_screen(sheet.get("media", ""))]
    if not sheets:
        return {}
    import cssselect2
    import tinycss2

    matcher = cssselect2.Matcher()
    for rule in (rule for sheet in sheets for rule in _rules(tinycss2.parse_stylesheet(sheet, True, True))):
        if declarations := _declarations(rule.content):
            with suppress(cssselect2.SelectorError):
                for selector in cssselect2.compile_selector_list(rule.prelude):
                    if not selector.pseudo_element:
                        matcher.add_selector(selector, declarations)
    return {
        element.etree_element: tuple(declaration for *_, found in matcher.match(element) for declaration in found)
        for element in cssselect2.ElementWrapper.from_html_root(root).iter_subtree()
    }


def _rules(rules: list[Any]) -> Iterator[Any]:
    import tinycss2

    for rule in rules:
        if rule.type == "qualified-rule":
            yield rule
        elif rule.type == "at-rule" and rule.content:
            is_media = rule.lower_at_keyword == "media" and _is_for_screen(tinycss2.serialize(rule.prelude))
            if is_media or rule.lower_at_keyword == "layer":
                yield from _rules(tinycss2.parse_rule_list(rule.content, True, True))


def _is_for_screen(media: str) -> bool:
    return any(kind.strip() in ("", "all", "screen") for kind in media.lower().split(","))


@lru_cache(1000)
def _inline(style: str) -> Declarations:
    return _declarations(style)


def _declarations(content: Any) -> Declarations:
    import tinycss2

    found = []
    for one in tinycss2.parse_blocks_contents(content, True, True):
        if one.type == "declaration" and (name := _SAME_AS.get(one.lower_name, one.lower_name)) in _PROPERTIES:
            found.append((name, tinycss2.serialize(one.value).strip().lower(), one.important))
    return tuple(found)
