"""Stores turns: what the assistant told real users. Each is masked first, and stored once."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import UTC, datetime
from typing import Annotated, Any

from django.db import connection
from django.utils import timezone
from django.utils.crypto import salted_hmac
from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field

from core.text import storable
from evals.domain.replies import Source
from evals.domain.spec import MAX_ITEMS, MAX_QUERY_CHARS, Label, digest, filled
from evals.targets.sources import MAX_TEXT, read_sources
from sampling.history import ChatLog, before, mask_history
from sampling.masking import Mask
from sampling.models import Turn
from sampling.part_numbers import mask_for
from tenants.models import Namespace
from tenants.scoping import require_scope

MAX_ANSWER_CHARS = 100_000
MAX_BATCH = 1000


def in_utc(moment: datetime) -> datetime:
    if not 2000 <= moment.year < 3000:
        raise ValueError("must be a time since the year 2000, such as 2026-03-01T09:30:00Z")
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class SentTurn(BaseModel):
    model_config = ConfigDict(frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True, title="Turn")

    id: str = Field(min_length=1, max_length=200, description="Yours. A turn whose id was seen changes nothing.")
    query: Annotated[str, Field(max_length=MAX_QUERY_CHARS), AfterValidator(filled)]
    answer: str = Field(max_length=MAX_ANSWER_CHARS)
    sources: list[dict[str, Any] | str] | None = Field(None, description="What the answer drew on, with its `text`.")
    history: ChatLog = Field((), description="The turns before the query.")
    tags: Annotated[list[Label], Field(max_length=MAX_ITEMS)] | Label | None = None
    session: Label | None = Field(
        None, validation_alias=AliasChoices("session", "session_id"), description="Only a digest is stored."
    )
    user: Label | None = Field(
        None, validation_alias=AliasChoices("user", "user_id"), description="Only a digest is stored."
    )
    at: Annotated[datetime, AfterValidator(in_utc)] | None = Field(None, description="When it happened. Default: now.")


def store_turns(*, namespace: Namespace, turns: Sequence[SentTurn]) -> list[bool]:
    """Stores all the turns or none. Returns, for each, whether it is new."""
    require_scope(namespace.pk)
    now, keys = timezone.now(), [digest(turn.id) for turn in turns]
    first: dict[str, SentTurn] = {}
    for key, turn in zip(keys, turns, strict=True):
        first.setdefault(key, turn)
    mask = mask_for(namespace)
    # In the order of their keys, so that two batches that overlap can't deadlock.
    new = _insert([_masked(namespace, key, first[key], now, mask) for key in sorted(first)])
    created = []
    for key in keys:
        created.append(key in new)
        new.discard(key)
    return created


def pseudonym(namespace: Namespace, name: str | None) -> str:
    """Keyed, since a plain digest of an address or a staff number is undone by trying them all."""
    return salted_hmac(f"turns {namespace.pk}", name, algorithm="sha256").hexdigest()[:32] if name else ""


def mask_tags(tags: Iterable[str] | str | None, mask: Mask) -> list[str]:
    return list(dict.fromkeys(mask(tag)[:200] for tag in ([tags] if isinstance(tags, str) else tags or []) if tag))


def mask_sources(sent: Any, mask: Mask) -> list[dict[str, Any]]:
    return [
        {field.name: value for field in fields(Source) if (value := getattr(source, field.name)) != field.default}
        for source in read_sources(sent, lambda text: mask(storable(text[: 2 * MAX_TEXT])))
    ]


def _masked(namespace: Namespace, key: str, turn: SentTurn, now: datetime, mask: Mask) -> Turn:
    return Turn(
        namespace=namespace,
        key=key,
        external_id=mask(turn.id),
        query=mask(turn.query)[:MAX_QUERY_CHARS],
        answer=mask(turn.answer),
        sources=mask_sources(turn.sources, mask),
        history=mask_history(before(turn.query, turn.answer, turn.history), mask),
        tags=mask_tags(turn.tags, mask),
        session=pseudonym(namespace, turn.session),
        person=pseudonym(namespace, turn.user),
        at=min(turn.at or now, now),
        received_at=now,
        due_at=now,
    )


def _insert(rows: list[Turn]) -> set[str]:
    """Returns the keys that were new, which `bulk_create` can't tell when it skips conflicts."""
    names = [field.attname for field in Turn._meta.concrete_fields if not field.primary_key]
    table, columns = Turn._meta.db_table, ", ".join(map(connection.ops.quote_name, names))
    data = json.dumps([{name: getattr(row, name) for name in names} for row in rows], ensure_ascii=False, default=str)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {table} ({columns}) SELECT {columns} FROM jsonb_populate_recordset(NULL::{table}, %s) "
            "ON CONFLICT (namespace_id, key) DO NOTHING RETURNING key",
            [data],
        )
        return {key for [key] in cursor.fetchall()}
