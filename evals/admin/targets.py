"""The pages that connect an assistant and test the connection."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters
from pydantic import ValidationError

from evals.admin.forms.targets import ProbeForm, SuggestionForm, TargetForm
from evals.models import Query, Target
from evals.targets.editing import add_builtin, change_path, edit_target, remove_target
from evals.targets.presets import PRESETS
from evals.targets.probing import probe_target
from tenants.admin.base import OwnedAdmin, Request, actor_of, form_page
from tenants.errors import Refused, explain
from tenants.roles import Role


@admin.register(Target)
class TargetAdmin(OwnedAdmin):
    # A URL's path can be a secret that nothing marks as one.
    view_role = Role.ADMIN

    def get_urls(self) -> list[Any]:
        return [
            path("", self.page(self.listing, methods=["GET"]), name="evals_target_changelist"),
            path("add/", self.page(self.edit), name="evals_target_add"),
            path("builtin/", self.page(self.use_builtin, methods=["POST"]), name="evals_target_builtin"),
            path("<int:object_id>/change/", self.page(self.edit), name="evals_target_change"),
            path("<int:object_id>/test/", self.page(self.test), name="evals_target_test"),
            path("<int:object_id>/remove/", self.page(self.remove), name="evals_target_remove"),
        ]

    def listing(self, request: Request) -> HttpResponse:
        targets = sorted(Target.objects.all(), key=lambda target: target.name != Target.DEFAULT)
        has_builtin = any(target.is_builtin for target in targets)
        return self.render(
            request, "evals/targets/list.html", title="Targets", targets=targets, has_builtin=has_builtin
        )

    def use_builtin(self, request: Request) -> HttpResponse:
        target = add_builtin(namespace=request.namespace, actor=actor_of(request))
        messages.success(request, f"The target {target.name} is now the built-in assistant.")
        return redirect(self.url())

    @method_decorator(sensitive_post_parameters())
    def edit(self, request: Request, object_id: int | None = None) -> HttpResponse:
        target = None if object_id is None else self.row(request, object_id)
        first = "" if Target.objects.filter(name=Target.DEFAULT).exists() else Target.DEFAULT
        data = request.POST if request.method == "POST" else None
        form = TargetForm(data, target=target, suggested_name=first, preset=request.GET.get("preset", ""))
        if form.is_valid() and (saved := self._save(request, form, target)):
            messages.success(request, f"Saved the target {saved.name}.")
            if "test" in request.POST:
                # 307 repeats the POST there, so that no GET ever calls the assistant.
                return redirect(self.url("test", saved.pk), preserve_request=True)
            return redirect(self.url())
        title = f"The target {target.name}" if target else "Connect an assistant"
        context = {"editable": True, "back": self.url(), "presets": PRESETS}
        return self._page(request, form, title, "evals/targets/edit.html", target, **context)

    def _save(self, request: Request, form: TargetForm, target: Target | None) -> Target | None:
        try:
            return edit_target(
                namespace=request.namespace,
                name=target.name if target else form.cleaned_data["name"],
                settings=form.values(),
                actor=actor_of(request),
                is_new=target is None,
            )
        except ValidationError as error:
            form.add_errors(error)
        except Refused as refusal:
            form.add_error(None, str(refusal))
        return None

    @method_decorator(sensitive_post_parameters())
    def test(self, request: Request, object_id: int) -> HttpResponse:
        target, probe = self.row(request, object_id), None
        form = ProbeForm(request.POST if request.method == "POST" else None)
        if form.is_valid():
            try:
                self._take_suggestion(request, target)
                probe = probe_target(namespace=request.namespace, name=target.name, query=form.cleaned_data["query"])
            except Refused as refusal:
                form.add_error(None, str(refusal))
        context = {"probe": probe, "has_queries": Query.objects.exists()}
        return self._page(request, form, "Test connection", "evals/targets/test.html", target, **context)

    def _take_suggestion(self, request: Request, target: Target) -> None:
        if (chosen := SuggestionForm(request.POST)).is_valid():
            setting, found_at = chosen.cleaned_data["setting"], chosen.cleaned_data["path"]
            try:
                change_path(target=target, setting=setting, path=found_at, actor=actor_of(request))
            except ValidationError as error:
                raise Refused(explain(error)) from None
            messages.success(request, f"Saved the path {found_at}, and asked again.")

    def remove(self, request: Request, object_id: int) -> HttpResponse:
        target = self.row(request, object_id)
        if request.method == "POST":
            remove_target(target=target, actor=actor_of(request))
            messages.success(request, f"Removed the target {target.name}.")
            return redirect(self.url())
        intro = "Its settings and secrets are deleted. Past runs are kept."
        intro += " Nightly runs fail until there is a new default target." if target.name == Target.DEFAULT else ""
        title = f"Remove the target {target.name}?"
        return form_page(request, None, title, intro=intro, submit="Remove", back=self.url())

    def _page(self, request: Request, form: Any, title: str, template: str, target: Any, **more: Any) -> HttpResponse:
        return form_page(request, form, title, template=template, opts=self.opts, original=target, **more)
