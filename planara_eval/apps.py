"""Django's app configurations. The site's own gives `evals` what it needs from apps that it may not import."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig
from django.db.models import BigIntegerField
from django.db.models.functions import Coalesce

if TYPE_CHECKING:
    from evals.domain.replies import Assistant
    from evals.domain.summary import Stale
    from tenants.models import Namespace


class SiteConfig(AppConfig):
    name = "planara_eval"

    def ready(self) -> None:
        from evals import hooks

        hooks.open_builtin, hooks.manuals = _open_builtin, _Manuals()


class AdminConfig(SimpleAdminConfig):
    """The admin's pages load with the URLs, so commands don't pay for them."""

    default_site = "tenants.admin.site.Site"


# These import on first use. Search is slow to load, and most commands never need it.
def _open_builtin(namespace: "Namespace") -> AbstractAsyncContextManager["Assistant"]:
    from planara_eval.builtin import open_builtin

    return open_builtin(namespace)


class _Manuals:
    def compare(self, namespace: "Namespace") -> Iterator[None]:
        if _has_old_editions():
            from sampling.stale import flag_in_steps

            yield from flag_in_steps(namespace)

    def stale_facts(self, namespace: "Namespace") -> list["Stale"]:
        if not _has_old_editions():
            return []
        from sampling.stale import stale_facts

        return stale_facts(namespace)


def _has_old_editions() -> bool:
    """Without one, no fact can be stale."""
    from knowledge.models import DocumentRevision

    return DocumentRevision.objects.exclude(
        pk=Coalesce("document__current", 0, output_field=BigIntegerField())
    ).exists()
