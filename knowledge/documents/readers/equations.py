"""Writes an equation on one line, as a person would type it: 3/8, 10⁶, √(a+b). It reads MathML and Word's OMML."""

import re
from collections.abc import Callable
from typing import Any

from knowledge.documents.blocks import raised
from knowledge.documents.readers.runs import GAP

_M = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_INVISIBLE_OPERATOR = re.compile("[\u2061-\u2064]")
_SIMPLE = re.compile(r"[\w.,°′]*|\([^()]*\)")


def from_mathml(element: Any) -> str:
    name = element.tag.rpartition(":")[2]
    if name in ("annotation", "annotation-xml", "mphantom") or "strike" in element.get("notation", ""):
        return ""
    parts = [from_mathml(child) for child in element]
    first, second, third, *_ = *parts, "", "", ""
    match name:
        case "mfrac":
            return fraction(first, second)
        case "msup":
            return _scripted(first, above=second)
        case "msub" | "munder":
            return _scripted(first, below=second)
        case "msubsup" | "munderover":
            return _scripted(first, second, third)
        case "msqrt":
            return _root("".join(parts))
        case "mroot":
            return _root(first, second)
        case "mfenced":
            between = (element.get("separators", ",").strip() or " ")[0]
            return element.get("open", "(") + between.join(parts) + element.get("close", ")")
        case "mtable":
            return "; ".join(parts)
        case "mtr":
            return " ".join(parts)
        case "mspace":
            return " " + "".join(parts)
        case "semantics" | "maction":
            return first
    own = _INVISIBLE_OPERATOR.sub(GAP, element.text or "")
    return (own if name == "mtext" else own.strip(" \t\r\n")) + "".join(parts)


def from_omml(element: Any, text_of: Callable[[Any], str | None]) -> str:
    """`text_of` gives the text of a run, "" for what is deleted, and None for any other element."""
    if (text := text_of(element)) is not None:
        return _INVISIBLE_OPERATOR.sub(GAP, text)

    def parts(name: str) -> list[str]:
        return [from_omml(child, text_of) for child in element.iterchildren(_M + name)]

    def part(name: str) -> str:
        return "".join(parts(name))

    def sign(name: str, default: str) -> str:
        found = element.find(f"{element.tag}Pr/{_M}{name}")
        return default if found is None else found.get(f"{_M}val", default)

    match element.tag.removeprefix(_M):
        case "f":
            above, below = part("num"), part("den")
            return f"{above}, {below}" if sign("type", "") == "noBar" else fraction(above, below)
        case "sSup" | "sSub" | "sSubSup":
            return _scripted(part("e"), part("sub"), part("sup"))
        case "sPre":
            return GAP + _scripted("", part("sub"), part("sup")) + part("e")
        case "limLow":
            return _scripted(part("e"), below=part("lim"))
        case "limUpp":
            return _scripted(part("e"), above=part("lim"))
        case "rad":
            return _root(part("e"), part("deg"))
        case "d":
            return sign("begChr", "(") + sign("sepChr", "|").join(parts("e")) + sign("endChr", ")")
        case "nary":
            return f"{_scripted(sign('chr', '∫'), part('sub'), part('sup'))} {part('e')}"
        case "func":
            return f"{GAP}{part('fName')}{GAP}{part('e')}"
        case "acc":
            return part("e") + sign("chr", "\u0302")
        case "m":
            return "; ".join(parts("mr"))
        case "mr":
            return " ".join(parts("e"))
        case "eqArr":
            return "; ".join(parts("e")).replace("&", "")
        case "oMathPara":
            return "\n".join(parts("oMath"))
    return "".join(from_omml(child, text_of) for child in element)


def fraction(above: str, below: str) -> str:
    if not (above or below):
        return ""
    # 1/2a could be read in two ways.
    is_product = re.match(r"[\d.,]+[^\d.,]", below.strip(f"{GAP} "))
    return f"{GAP}{_grouped(above)}/{f'({below.strip()})' if is_product else _grouped(below)}{GAP}"


def _grouped(text: str) -> str:
    text = text.strip(f"{GAP} ")
    return text if _SIMPLE.fullmatch(text) else f"({text})"


def _scripted(base: str, below: str = "", above: str = "") -> str:
    below, above = below.strip(f"{GAP} "), above.strip(f"{GAP} ")
    if "/" in base and base.startswith(GAP):
        base = _grouped(base)
    if below:
        base += f"_{_grouped(below)}"
    if above in ("∘", "°", "o"):
        return f"{base}°"
    if re.fullmatch(r"[-+−]?\d+", above):
        return base + raised(above.replace("−", "-"))
    if above not in ("", "′", "″"):
        above = f"^{above}" if len(above) == 1 else f"^({above})"
    return base + above + GAP


def _root(inside: str, degree: str = "") -> str:
    return f"{GAP}{' ' + raised(degree) if degree.strip() else ''}√{_grouped(inside)}{GAP}"
