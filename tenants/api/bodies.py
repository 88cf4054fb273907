"""Reads a request's body, within limits, into values that PostgreSQL can store."""

import math
from typing import IO, Any

from rest_framework.parsers import BaseParser
from rest_framework.request import Request

from tenants.api.errors import LengthRequired, TooLarge
from tenants.errors import Refused
from tenants.structured import parse_json
from tenants.text import storable


def check_length(request: Request, limit: int) -> None:
    """Before any of it is read. Django reads no more than the length that was declared."""
    length = request.META.get("CONTENT_LENGTH") or ""
    if not length and "Transfer-Encoding" in request.headers:
        raise LengthRequired
    if length.isdecimal() and int(length) > limit:
        raise TooLarge(f"The body is over the limit of {limit // 2**20} MB. Send less at a time.")


class JsonBody(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            text = stream.read().decode("utf-8-sig")
        except UnicodeDecodeError:
            raise Refused("The body is not UTF-8 text. Encode it as UTF-8.") from None
        return _storable(parse_json(text, filename="The body"), "")


def _storable(value: Any, place: str) -> Any:
    match value:
        case str():
            return storable(value)
        case list():
            return [_storable(item, place) for item in value]
        case dict():
            return {storable(key): _storable(item, place or storable(key)) for key, item in value.items()}
        case float() if not math.isfinite(value):
            raise Refused(f"{place or 'The body'}: {value} is not a JSON number. Send null instead.")
    return value
