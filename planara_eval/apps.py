"""Django's app configurations. The site's own gives `evals` what it needs from apps that it may not import."""

from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig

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
    """Without an old edition, no fact can be stale."""

    def compare(self, namespace: "Namespace") -> Iterator[None]:
        from knowledge.models.documents import has_old_editions

        if has_old_editions():
            from sampling.stale import flag_in_steps

            yield from flag_in_steps(namespace)

    def stale_facts(self, namespace: "Namespace") -> list["Stale"]:
        from knowledge.models.documents import has_old_editions

        if not has_old_editions():
            return []
        from sampling.stale import stale_facts

        return stale_facts(namespace)
