"""The prices that an admin enters. No others are ever used."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from evals.models.evidence import ModelPrice
from tenants import audit
from tenants.admin.base import OwnedAdmin, actor_of
from tenants.errors import Refused


@admin.register(ModelPrice)
class ModelPriceAdmin(OwnedAdmin):
    intro = "A comparison estimates what each side costs from these prices, and from no others."
    add_label = "Add a price"
    list_display = ["model", "currency", "input", "cached_input", "output"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_write_permission(request)

    def save_model(self, request: Any, obj: ModelPrice, form: Any, change: bool) -> None:
        request.namespace.lock()
        if ModelPrice.objects.filter(model=obj.model).exclude(pk=obj.pk).exists():
            raise Refused(f"“{obj}” already has a price. Change that one.")
        super().save_model(request, obj, form, change)
        self._audit(request, f"Set the price of “{obj}”: {obj.input} in, {obj.output} out ({obj.currency}).")

    def delete_model(self, request: HttpRequest, obj: ModelPrice) -> None:
        super().delete_model(request, obj)
        self._audit(request, f"Removed the price of “{obj}”.")

    def _audit(self, request: Any, summary: str) -> None:
        audit.record(namespace=request.namespace, actor=actor_of(request), action="evidence.price", summary=summary)
