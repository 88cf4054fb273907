"""Creates or updates namespaces from a file. A key that the file leaves out stays as it is."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from django.db import transaction
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from core.errors import Refused, explain
from core.parsing import load_structured, read_file
from core.text import storable
from evals.domain.outcomes import Rules
from evals.models import Target
from evals.queries.imports import import_file
from evals.runs.requests import save_rules
from evals.schedules import ScheduleSettings, save_schedule
from evals.targets.secrets import EnvExpansion
from evals.targets.store import save_target
from integrations.channels.store import configure_channels
from knowledge.documents.ingestion import ingest_paths
from tenants.models import Namespace
from tenants.scoping import within

Slug = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=64)]
Paths = Annotated[list[str], BeforeValidator(lambda files: [files] if isinstance(files, str) else files or [])]


class NamespaceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    slug: Slug
    name: Annotated[str, Field(min_length=1, max_length=200), AfterValidator(storable)] | None = None
    active: bool | None = None
    monthly_token_cap: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    daily_screening_budget: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    queries: Paths = []
    documents: Paths = []
    target: dict[str, Any] | None = None
    targets: dict[Slug, dict[str, Any]] = {}
    rules: Rules | None = None
    # These two are checked once their ${NAME}s are filled in.
    schedule: Any = None
    channels: list[dict[str, Any]] | None = None


class Configuration(BaseModel):
    model_config = ConfigDict(extra="forbid")

    namespaces: list[NamespaceSettings] = Field(min_length=1)


@transaction.atomic
def configure(*, path: Path, actor: str, environ: Mapping[str, str], remove_checks: bool = False) -> list[str]:
    """All or nothing. Returns what was done, as lines for a person."""
    content = load_structured(read_file(path), filename=path.name)
    if not isinstance(content, dict):
        raise Refused(
            f"{path.name} must hold `namespaces:`, with a list under it. See docs/reference/configuration.md."
        )
    try:
        namespaces = Configuration.model_validate(content).namespaces
    except ValidationError as error:
        raise Refused(f"{path.name}: {explain(error)}") from None
    slug, times = Counter(settings.slug for settings in namespaces).most_common(1)[0]
    if times > 1:
        raise Refused(f"{path.name} has the namespace {slug} {times} times. Keep one.")
    lines: list[str] = []
    for settings in namespaces:
        try:
            lines += _apply(settings, folder=path.parent, actor=actor, environ=environ, remove_checks=remove_checks)
        except Refused as refusal:
            raise Refused(f"{path.name}, namespace {settings.slug}: {refusal}\nNothing was changed.") from None
    return lines


def _apply(
    settings: NamespaceSettings, *, folder: Path, actor: str, environ: Mapping[str, str], remove_checks: bool
) -> Iterator[str]:
    namespace, is_new = Namespace.objects.get_or_create(slug=settings.slug, defaults={"name": settings.slug})
    if is_new and (clash := namespace.slug_clash()):
        raise Refused(clash)
    if is_new and "target" not in settings.model_fields_set:
        raise Refused(
            "target.url is needed: the address that answers the queries. Or set `target: {builtin: true}`, "
            "or `target: null` if you will use only --answers or --function."
        )
    namespace.name = settings.name or namespace.name
    namespace.is_active = namespace.is_active if settings.active is None else settings.active
    if "monthly_token_cap" in settings.model_fields_set:
        namespace.monthly_token_cap = settings.monthly_token_cap
    if "daily_screening_budget" in settings.model_fields_set:
        namespace.daily_screening_budget = settings.daily_screening_budget
    namespace.save()
    yield f"{'Created' if is_new else 'Updated'} namespace {namespace.slug}."
    with within(namespace):
        targets = settings.targets if settings.target is None else {**settings.targets, Target.DEFAULT: settings.target}
        for name, target in targets.items():
            given = _with_certificate(target, folder)
            save_target(namespace=namespace, name=name, settings=given, actor=actor, environ=environ)
        if settings.rules:
            save_rules(namespace=namespace, rules=settings.rules, actor=actor)
        if settings.schedule is not None:
            schedule = save_schedule(namespace=namespace, settings=_schedule(settings.schedule, environ), actor=actor)
            yield f"{schedule}."
        if settings.channels is not None:
            listed = EnvExpansion(environ, "A channel").in_texts(settings.channels)
            yield from configure_channels(namespace=namespace, listed=listed, actor=actor)
        for file in settings.queries:
            yield from import_file(
                namespace=namespace, path=folder / file, actor=actor, remove_checks=remove_checks
            ).lines()
        for outcome in ingest_paths(namespace=namespace, paths=[folder / at for at in settings.documents], actor=actor):
            if outcome.is_refused:
                raise Refused(str(outcome))
            yield str(outcome)


def _with_certificate(target: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Reads a certificate that is given as a path. Only the shell may: a tenant must not read the server's files."""
    name = target.get("ca_certificate")
    if not isinstance(name, str) or "-----BEGIN" in name:
        return target
    return target | {"ca_certificate": read_file(folder / name).decode(errors="replace")}


def _schedule(given: Any, environ: Mapping[str, str]) -> ScheduleSettings:
    try:
        return ScheduleSettings.model_validate(EnvExpansion(environ, "The schedule").in_texts(given))
    except ValidationError as error:
        raise Refused(f"schedule: {explain(error)}") from None
