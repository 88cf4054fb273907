"""The target that is the built-in assistant. The site supplies it, since `evals` doesn't know `knowledge`."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from evals.targets.protocol import Assistant
from tenants.models import Namespace

BUILTIN = {"builtin": True}


@dataclass(frozen=True, slots=True)
class BuiltinTarget:
    """It has no settings: the namespace's documents and tuning decide its answers."""

    name: str
    namespace: Namespace
    snapshot: dict[str, Any] = field(default_factory=BUILTIN.copy)
    digest: str = "builtin"
    notes: list[str] = field(default_factory=list)

    def open(self) -> AbstractAsyncContextManager[Assistant]:
        return import_string(settings.PLANARA_BUILTIN_ASSISTANT)(self.namespace)
