"""Creates or updates namespaces from a file. A key that the file leaves out stays as it is."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Any, Literal

from django.db import OperationalError, transaction
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from core.errors import Refused, explain
from core.parsing import load_structured, read_file
from core.text import storable
from core.timeouts import explain_outage
from evals.domain.outcomes import Rules
from evals.models import Target
from evals.queries.imports import import_parsed, parse_file
from evals.runs.requests import save_rules
from evals.schedules import ScheduleSettings, save_schedule
from evals.targets.secrets import EnvExpansion
from evals.targets.store import save_target
from integrations.channels.store import configure_channels
from knowledge.documents.staging import Staging
from tenants.accounts import save_namespace
from tenants.groups import save_mapping
from tenants.models import Namespace
from tenants.roles import Role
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
    groups: dict[str, Literal["viewer", "reviewer", "admin"]] | None = None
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


def configure(*, path: Path, actor: str, environ: Mapping[str, str], remove_checks: bool = False) -> list[str]:
    """A refused file changes nothing. Returns what was done, as lines for a person.

    All is checked, read and embedded first. Each namespace is then committed apart, so that none waits for another.
    """
    namespaces, lines = _read(path), list[str]()
    apply = partial(_apply, folder=path.parent, actor=actor, environ=environ, remove_checks=remove_checks)
    with TemporaryFile() as spool:
        staging, staged = Staging(spool), {}
        # With one namespace and no documents, the real transaction is check enough.
        for settings in namespaces if len(namespaces) > 1 or namespaces[0].documents else ():
            with _reporting(path, settings, lines):
                apply(settings, dry_run=True)
        for settings in namespaces:
            known = Namespace.objects.filter(slug=settings.slug).first()
            with _reporting(path, settings, lines), within(known) if known else nullcontext():
                staged[settings.slug] = staging.read(known, [path.parent / at for at in settings.documents])
        for settings in namespaces:
            with _reporting(path, settings, lines):
                lines += apply(settings, dry_run=False)
                with within(namespace := Namespace.named(settings.slug)):
                    lines += staging.store(namespace, staged[settings.slug], actor=actor)
    return lines


@contextmanager
def _reporting(path: Path, settings: NamespaceSettings, done: list[str]) -> Iterator[None]:
    try:
        yield
    except (Refused, OperationalError) as error:
        why = error if isinstance(error, Refused) else explain_outage(error, to_operator=True)
        changed = (
            "\n".join(["This much was done. Run it again to do the rest.", *done]) if done else "Nothing was changed."
        )
        raise Refused(f"{path.name}, namespace {settings.slug}: {why}\n{changed}") from None


def _read(path: Path) -> list[NamespaceSettings]:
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
    first: dict[str, str] = {}
    for slug in (settings.slug for settings in namespaces):
        if (twin := first.setdefault(slug.lower(), slug)) != slug:
            raise Refused(f"{path.name}, namespace {slug}: The namespace {twin} differs only in letter case. Keep one.")
    return namespaces


def _apply(
    settings: NamespaceSettings,
    *,
    folder: Path,
    actor: str,
    environ: Mapping[str, str],
    remove_checks: bool,
    dry_run: bool,
) -> list[str]:
    """All but the documents, in one transaction."""
    # A large file takes seconds to read, so that comes before the lock.
    query_files = [parse_file(read_file(folder / file), filename=Path(file).name) for file in settings.queries]
    with transaction.atomic():
        namespace, line = _save_namespace(settings, actor)
        with within(namespace):
            lines = [line, *_save_settings(namespace, settings, folder=folder, actor=actor, environ=environ)]
            for parsed in query_files:
                # A dry run must save only what a later file could clash with.
                is_saved = not dry_run or parsed is not query_files[-1]
                lines += import_parsed(
                    namespace=namespace, parsed=parsed, actor=actor, remove_checks=remove_checks, dry_run=not is_saved
                ).lines()
        transaction.set_rollback(dry_run)
    return lines


def _save_namespace(settings: NamespaceSettings, actor: str) -> tuple[Namespace, str]:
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
    save_namespace(namespace=namespace, actor=actor, is_new=is_new)
    if settings.groups is not None:
        mapping = {group: Role[role.upper()] for group, role in settings.groups.items()}
        save_mapping(namespace=namespace, mapping=mapping, actor=actor)
    return namespace, f"{'Created' if is_new else 'Updated'} namespace {namespace.slug}."


def _save_settings(
    namespace: Namespace, settings: NamespaceSettings, *, folder: Path, actor: str, environ: Mapping[str, str]
) -> Iterator[str]:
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
