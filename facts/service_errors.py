"""Whether a reply is only a service's error message, sent in place of an answer."""

import json
import re
from http import HTTPStatus

from facts.reading import Reading

_LONGEST_NOTICE = 400
_STATUS = "|".join(f"{status.value}\\W{{1,3}}{re.escape(status.phrase)}" for status in HTTPStatus if status >= 400)
_PHRASES = "|".join(re.escape(status.phrase) for status in HTTPStatus if status >= 400 and " " in status.phrase)
_SERVICE = (
    r"(?:(?:the|our|this|an?) )?(?:(?:upstream|ai|language|chat|remote) )?"
    r"(?:upstream|model|llm|assistant|backend|service|server|api)"
)
_DUMP = re.compile(
    r"\W{0,10}(?:Traceback \(most recent call last\)|Exception in thread |panic: .*\n+goroutine "
    r"|[\w.]*(?:Error|Exception)\b.*\n\s+at \S"
    r"|(?:[a-z_]\w*\.)*[A-Z][A-Za-z]+(?:Error|Exception|Timeout)(?:: |\(|\s*\Z)(?!.*\b(?:means|occurs|is raised)\b))"
)
_PAGE = re.compile(r"\s*<(?:!doctype html|html|head)\b", re.I)
_PAGE_TITLE = re.compile(rf"<(?:title|h1)[^<>]*>[^<>]{{0,80}}?(?:\b[45]\d\d\b|\berror\b|{_PHRASES})", re.I)
_LABEL = re.compile(r"\W*(?:(?:oops|(?:(?:we|i)\W\w+ )?sorry(?:,? but)?)\W+)?(?:\w*error\W*[:\]]\W*)*", re.I)
# How a notice begins. Equipment has errors and timeouts too, so each names a service or is a stock message.
_NOTICE = re.compile(
    rf"(?:(?:http\S* |status |error |code:? ){{0,3}}(?:{_STATUS})"
    rf"|(?:{_PHRASES}|unauthorized|forbidden)\W*(?:\Z|[:(.]|-)"
    r"|(?:http\S*(?: error)?|error code:|(?:request failed with )?status code:?) [45]\d\d\b"
    r"|(?:an? )?(?:internal|unexpected|unknown|server|network|api|upstream)(?: \w+)? error\b"
    r"|an error (?:has )?occurred|(?:there was|i (?:have )?(?:encountered|ran into)) an? (?:\w+ )?error"
    r"|something went wrong"
    rf"|{_SERVICE}(?: [`'\"]\S+)? (?:is |was |has )?(?:currently |temporarily )?"
    r"(?:unavailable|overloaded|busy|at capacity|timed out|failed to respond|not (?:responding|found)|connect error)"
    r"|(?:(?:the|your) )?(?:request|connection|read|gateway|operation) (?:has |was )?"
    r"(?:timed out|time-?out|failed|refused|reset|error)"
    r"|(?:context )?deadline exceeded|timeout of \d+ ?ms exceeded"
    r"|(?:timed out|timeout|overloaded|error|null|undefined)\W*\Z"
    r"|(?:api )?(?:rate.?limit(?:ed\b| (?:exceeded|reached|error))|quota exceeded|insufficient.quota)"
    r"|you(?:'ve| have)? (?:exceeded|reached|hit) (?:your|the|our) (?:\w+ )?(?:quota|rate limit|usage limit)"
    r"|(?:invalid|incorrect|missing) api.key|this model's maximum context length|no healthy upstream"
    r"|(?:fetch failed|failed to fetch|socket hang up)|(?:connect )?E(?:CONN[A-Z]+|TIMEDOUT)\b"
    rf"|(?:failed|unable) to (?:(?:generate|get) (?:an? |the )?(?:response|answer|completion)"
    rf"|(?:connect to|reach) {_SERVICE}))",
    re.I,
)
_OF_A_SERVICE = re.compile(r"\b(?:upstream|llm|backend|server|api|request|gateway)\b|\([45]\d\d\)", re.I)
# An answer about such an error goes on to explain it or to say what to do.
_EXPLAINS = re.compile(
    r"\b(?:means?|indicates?|appears|occurs|happens|shows|is (?:shown|returned|displayed|caused|logged)|if you see"
    r"|because|when the|replace|restart|reboot|press|reset the|check the)\b|(?-i:\b[A-Z]{1,2}-?\d{1,4}\b)",
    re.I,
)
_ANSWER_KEYS = frozenset({"answer", "response", "text", "content", "output", "result", "meaning", "cause", "fix"})


def is_error_text(reading: Reading) -> bool:
    """True for an empty answer too, but not for an answer about an error, such as "Error E42 means ..."."""
    words = " ".join(reading.wording.split())
    if not any(map(str.isalnum, words)):
        return True
    text = reading.text.strip().removeprefix("```json").strip("`").strip()
    if _PAGE.match(text):
        return _PAGE_TITLE.search(text) is not None
    if text.startswith(("{", "[{")):
        return _is_error_body(text)
    return _DUMP.match(text[:2000]) is not None or _is_notice(words)


def _is_notice(words: str) -> bool:
    if len(words) > _LONGEST_NOTICE or _EXPLAINS.search(words):
        return False
    label = _LABEL.match(words)
    rest = words[label.end() if label else 0 :]
    if "error" in words.removesuffix(rest).lower() and _OF_A_SERVICE.search(rest):
        return True
    return not rest or any(_NOTICE.match(part) or _DUMP.match(part) for part in (rest, words))


def _is_error_body(text: str) -> bool:
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        return re.match(r"\[?\{\s*['\"]error['\"]\s*:\s*[{'\"]", text) is not None  # cut off, or printed by Python
    body = body[0] if isinstance(body, list) else body
    if any(body.get(key) for key in _ANSWER_KEYS):
        return False
    status = str(body.get("status") or body.get("statusCode") or body.get("type") or "")
    if re.fullmatch(r"error|[45]\d\d", status):
        return True
    error = body.get("error") or body.get("errors")
    if error:
        return not (isinstance(error, str) and re.fullmatch(r"[A-Z]{0,3}-?\d+", error))
    return any(_is_notice(body[key]) for key in ("detail", "message") if isinstance(body.get(key), str) and body[key])
