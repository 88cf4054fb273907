"""Every route of the URLconf, and an address for it that names a namespace's rows."""

from dataclasses import dataclass

from django.apps import apps
from django.contrib import admin
from django.urls import URLResolver, get_resolver
from django.utils.regex_helper import normalize

from tenants.models import Owned
from tenants.scoping import within


@dataclass(frozen=True)
class Route:
    name: str
    template: str
    parameters: tuple

    @property
    def is_api(self):
        return self.template.startswith(("/api/", "/v1/"))

    @property
    def model(self):
        """The model whose admin this route belongs to, if any."""
        for model in admin.site._registry:
            if self.name.startswith(f"{model._meta.app_label}_{model._meta.model_name}_"):
                return model
        return None

    @property
    def names_a_row(self):
        return any(parameter.endswith("_id") for parameter in self.parameters)

    def address(self, namespace):
        with within(namespace):
            return self.template % {parameter: self._value(parameter) for parameter in self.parameters}

    def _value(self, parameter):
        if parameter == "app_label":
            return "evals"
        assert parameter.endswith("_id"), f"Call {parameter} in {self.template} object_id or MODEL_id."
        named = {f"{model._meta.model_name}_id": model for model in apps.get_models() if issubclass(model, Owned)}
        model = self.model if parameter == "object_id" else named[parameter]
        row = model.objects.first()
        assert row, f"Add a {model.__name__} in tests/support/samples, so that {self.template} can be opened."
        return row.pk


def routes(resolver=None, prefix=""):
    for entry in (resolver or get_resolver()).url_patterns:
        pattern = prefix + entry.pattern.regex.pattern.removeprefix("^")
        if isinstance(entry, URLResolver):
            yield from routes(entry, pattern)
        # These two are Django's own: one adds a missing slash, and the other redirects to the change page.
        elif not entry.lookup_str.endswith(("catch_all_view", "RedirectView")):
            template, parameters = normalize(pattern)[0]
            yield Route(entry.name or "", f"/{template}", tuple(parameters))
