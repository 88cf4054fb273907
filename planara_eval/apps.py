"""Django's app configurations. The site's own gives `evals` what it needs from apps that it may not import."""

from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from django.apps import AppConfig
from django.contrib.admin.apps import SimpleAdminConfig

if TYPE_CHECKING:
    from evals.domain.replies import Assistant
    from evals.hooks import Manuals
    from tenants.models import Namespace


class SiteConfig(AppConfig):
    name = "planara_eval"

    def ready(self) -> None:
        from evals import hooks

        hooks.open_builtin, hooks.manuals = _open_builtin, _manuals


class AdminConfig(SimpleAdminConfig):
    """The admin's pages load with the URLs, so commands don't pay for them."""

    default_site = "tenants.admin.site.Site"


# These two import on first use. Search is slow to load, and most commands never need it.
def _open_builtin(namespace: "Namespace") -> AbstractAsyncContextManager["Assistant"]:
    from planara_eval.builtin import open_builtin

    return open_builtin(namespace)


def _manuals() -> "Manuals":
    from sampling.stale import FlaggedManuals

    return FlaggedManuals()
