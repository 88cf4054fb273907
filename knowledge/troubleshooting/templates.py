"""Saves templates as versions, and carries out a person's decisions on them."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from django.db import transaction
from django.utils import timezone

from core.errors import Refused
from knowledge.models import Chunk, DiagnosticTemplate, TemplateVersion
from knowledge.troubleshooting.formats import read_trees, write_outline
from knowledge.troubleshooting.tree import Tree
from tenants import audit
from tenants.models import Namespace

Status = DiagnosticTemplate.Status


@dataclass(frozen=True)
class Saved:
    template: DiagnosticTemplate
    changed: bool

    def __str__(self) -> str:
        version = self.template.latest
        status = "awaits approval" if self.template.proposed else self.template.status
        return f"{self.template}: version {version.number}, {status}" + ("" if self.changed else ", unchanged")


def import_templates(
    *, namespace: Namespace, files: Iterable[tuple[str, bytes]], actor: str, draft: bool = False
) -> list[Saved]:
    """All of the files' templates, or none."""
    found = [(name, tree) for name, data in files for tree in read_trees(data, filename=name)]
    [(commonest, count)] = Counter(tree.name.lower() for _, tree in found).most_common(1)
    if count > 1:
        where = ", ".join(dict.fromkeys(name for name, tree in found if tree.name.lower() == commonest))
        raise Refused(f"{count} templates are called “{commonest}” ({where}). Give each a name of its own.")
    with transaction.atomic():
        return [
            save(namespace=namespace, tree=tree, actor=actor, origin=f"Imported from {name}", draft=draft)
            for name, tree in found
        ]


@transaction.atomic
def save(
    *, namespace: Namespace, tree: Tree, actor: str, origin: str, draft: bool = False, chunk: Chunk | None = None
) -> Saved:
    """A new version of the template of that name. A `draft` waits beside an approved version; retired stays retired."""
    namespace.lock()
    template = DiagnosticTemplate.with_versions().filter(name__iexact=tree.name).first()
    content = tree.model_dump(mode="json", exclude_defaults=True)
    if template is None:
        template = DiagnosticTemplate.objects.create(namespace=namespace, name=tree.name)
    elif content == template.latest.content and template.awaits_approval and not draft:
        return Saved(approve(template=template, number=template.latest.number, actor=actor), True)
    elif content in (template.latest.content, template.version.content):
        return Saved(template, False)
    version = TemplateVersion.objects.create(
        namespace=namespace,
        template=template,
        number=template.versions.count() + 1,
        content=content,
        chunk=chunk,
        origin=origin,
        created_by=actor,
    )
    if draft and template.status == Status.APPROVED:
        template.proposed = version
    else:
        template.current, template.proposed = version, None
        if not draft and template.status == Status.DRAFT:
            template.status = Status.APPROVED
    _store(template, actor, "saved", f"version {version.number}. {origin}")
    return Saved(template, True)


@transaction.atomic
def edit(*, namespace: Namespace, tree: Tree, seen: int, actor: str) -> Saved:
    """`seen` is how many versions the template had when the person began: 0 for a new one. Editing approves nothing."""
    namespace.lock()
    template = DiagnosticTemplate.with_versions().filter(name__iexact=tree.name).first()
    if template and not seen:
        raise Refused(f"There is a template called “{template}” already. Choose another name.")
    if template and template.versions.count() != seen:
        raise Refused("Not saved: it was changed while you were editing. Save again to merge the two.")
    if template and _as_shown(tree) == _as_shown(template.latest.tree):
        return Saved(template, False)
    draft, chunk = (template.awaits_approval, template.latest.chunk) if template else (True, None)
    return save(namespace=namespace, tree=tree, actor=actor, origin="Edited in the admin", draft=draft, chunk=chunk)


def _as_shown(tree: Tree) -> tuple[object, ...]:
    """An outline doesn't keep the ids of nodes."""
    return tree.symptoms, tree.telemetry, tree.source, write_outline(tree)


@transaction.atomic
def approve(*, template: DiagnosticTemplate, number: int, actor: str) -> DiagnosticTemplate:
    """Put into use the very version that the person saw. It may be an earlier one; a proposal is then turned down."""
    template.namespace.lock()
    version = template.versions.filter(number=number).first()
    if version is None:
        raise Refused(f"“{template}” has no version {number}.")
    template.current, template.proposed, template.status = version, None, Status.APPROVED
    _store(template, actor, "approved", f"version {number}")
    return template


@transaction.atomic
def retire(*, template: DiagnosticTemplate, actor: str) -> None:
    template.namespace.lock()
    template.refresh_from_db()
    template.status, template.proposed = Status.RETIRED, None
    _store(template, actor, "retired", "no longer offered")


def _store(template: DiagnosticTemplate, actor: str, action: str, detail: str) -> None:
    template.changed_at = timezone.now()
    # Sessions write the other columns meanwhile.
    template.save(update_fields=["current", "proposed", "status", "changed_at"])
    audit.record(
        namespace=template.namespace, actor=actor, action=f"template.{action}", summary=f"{template}: {detail}"
    )
