"""The pages that connect an assistant and test the connection."""

import json
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.decorators import method_decorator
from django.views.decorators.debug import sensitive_post_parameters
from pydantic import ValidationError

from core.errors import Refused, explain
from core.parsing import parse_json
from evals.admin.schema_form import FormSection, LinesField, Prose, SchemaForm
from evals.domain.spec import MAX_QUERY_CHARS
from evals.models import Query, Target
from evals.targets.config import PRESETS, TargetConfig, with_preset
from evals.targets.probe import SETTINGS, probe_target
from evals.targets.secrets import MASK
from evals.targets.store import add_builtin, change_path, edit_target, remove_target
from tenants.admin.base import OwnedAdmin, actor_of, form_page, posted
from tenants.admin.edits import merged_form, one_at_a_time
from tenants.middleware import Request
from tenants.roles import Role

# The typed value is kept when the form comes back with an error. Otherwise the secret would be lost unnoticed.
_SECRET_INPUT = forms.PasswordInput({"autocomplete": "new-password"}, render_value=True)


class HeaderLines(LinesField):
    def write(self, value: Any) -> str:
        return "\n".join(f"{name}: {text}" for name, text in value.items())

    def read(self, text: str) -> dict[str, str]:
        headers: dict[str, str] = {}
        for number, line in enumerate(text.split("\n"), 1):
            name, colon, value = map(str.strip, line.partition(":"))
            if line.strip() and not (name and colon):
                raise ValueError(f"Line {number} must be a name, a colon and a value, such as X-Team: service.")
            if name.lower() in map(str.lower, headers):
                raise ValueError(f"Line {number} repeats an earlier header. Keep one.")
            headers |= {name: value} if name else {}
        return headers


class JsonLines(LinesField):
    def write(self, value: Any) -> str:
        return "" if value is None else json.dumps(value, ensure_ascii=False, indent=2)

    def read(self, text: str) -> Any:
        return parse_json(text, filename="This box")


class TargetForm(SchemaForm):
    """It sees only the masked settings, never a stored secret."""

    name = forms.SlugField(max_length=64)
    api_key = forms.CharField(required=False, widget=_SECRET_INPUT)
    preset = forms.ChoiceField(choices=[(name, name) for name in PRESETS], widget=forms.HiddenInput)
    ca_certificate = Prose(code=True)
    headers = HeaderLines(code=True)
    body = JsonLines(rows=3, code=True)
    overrides = JsonLines(rows=3, code=True)

    schema = TargetConfig
    layout = (
        FormSection(
            "Where to ask",
            {
                "name": ("Name", "Nightly runs ask the target named default. Others are for staging runs."),
                "url": (
                    "Address",
                    f"Such as https://assistant.example/v1/query. Once saved, its path is hidden as {MASK}. "
                    "Leave that in place to keep it.",
                ),
                "api_key": ("API key", "Stored encrypted, and never shown again."),
                "headers": ("Headers", f"One to a line, as “X-Api-Key: abc123”. {MASK} keeps the stored value."),
                "body": ("Request body", "Paste an example from your API's manual, with {{query}} as the question."),
            },
        ),
        FormSection(
            "Where the reply holds things",
            {
                "answer": ("Answer", "A path such as data.answer. If unsure, leave it: the test suggests one."),
                "confidence": ("Confidence", "The path to a number from 0 to 1, if the reply has one."),
                "sources": ("Sources", "The path to the list of documents that it used, if the reply has one."),
                "error": ("Error", "Where a reply reports a failure though its status is 200, if it does."),
                "finish_reason": ("Finish reason", "Where it says why the model stopped. A cut-off is an error."),
            },
            folded=True,
        ),
        FormSection(
            "Tokens and cost",
            {
                "usage": ("Token counts", "The path to an object with input_tokens and output_tokens, or OpenAI's."),
                "prices.input": ("Price of a million input tokens", "In any one currency. It applies to later runs."),
                "prices.output": ("Price of a million output tokens", ""),
                "model": ("Model's name", "The path to it, if the reply has one."),
            },
            folded=True,
        ),
        FormSection(
            "Settings that a dry run may try",
            {"overrides": ("Overrides", 'Keys of the body, such as {"top_k": {"path": "top_k", "try": [4, 8]}}.')},
            folded=True,
        ),
        FormSection(
            "Streamed replies",
            {
                "stream.delta": ("Text of each event", "Only if the answer arrives in pieces: the path to a piece."),
                "stream.done": ("End marker", "The last event's data or name. Empty if the server just closes."),
                "stream.until": ("Or the last event is where", "A test such as event == 'end'."),
                "stream.replace": ("An event replaces the text where", "Write @ if each holds the whole text so far."),
            },
            folded=True,
        ),
        FormSection(
            "Sessions that the server issues",
            {
                "session.id": ("Session's id", "Its path in the reply. It then fills {{session_id}}."),
                "session.start": ("Request that starts one", "If one is needed: a line “url: …” and a line “body: …”."),
            },
            folded=True,
        ),
        FormSection(
            "OAuth, in place of an API key",
            {
                "auth.token_url": ("Token address", "Tokens are fetched there with client credentials."),
                "auth.client_id": ("Client id", ""),
                "auth.client_secret": ("Client secret", "Stored encrypted, and never shown again."),
                "auth.scope": ("Scope", ""),
                "auth.audience": ("Audience", ""),
                "auth.credentials_in": ("Send the id and secret in the", ""),
            },
            folded=True,
        ),
        FormSection(
            "More settings",
            {
                "method": ("Method", "With GET, empty the body and put {{query}} in the address."),
                "concurrency": ("Questions at once", "Lower it if a run slows your assistant down."),
                "requests_per_minute": ("Requests per minute", "Empty means no limit."),
                "timeout_s": ("Timeout in seconds", "For one whole reply."),
                "retries": ("Retries", "After a lost connection or a server error."),
                "max_reply_bytes": ("Largest reply in bytes", ""),
                "ca_certificate": ("Private certificate authority", "Its certificate, from BEGIN to END."),
                "diagnostic": ("Path to the state of a diagnosis", "For diagnostic queries."),
                "tuning_version": ("Path to the tuning's version", "If the assistant says which it used."),
            },
            folded=True,
        ),
    )

    def __init__(self, data: Any = None, *, target: Target | None, suggested_name: str = "", preset: str = "") -> None:
        """`preset` fills a form that has no stored settings."""
        stored = target.config if target and not target.is_builtin else {}
        self.offers_presets = not stored
        self.chosen = PRESETS.get(name := stored.get("preset") or ("" if stored else preset))
        example = self.chosen.example if self.chosen else {}
        shown = stored or with_preset({"preset": name, **example, "url": ""})
        usual = with_preset({"preset": name, **example})
        super().__init__(data, stored=shown, usual=usual, initial={"name": suggested_name})
        self._key_header = self.chosen.key_header if self.chosen else "Authorization"
        self.fields["auth.client_secret"].widget = _SECRET_INPUT
        if self.chosen:
            self.fields["url"].help_text = f"Such as {example['url']}"
            self.fields["body"].help_text = "Replace any value in capitals with your own."
        if target:
            del self.fields["name"]
            if self._key_header.lower() in map(str.lower, stored.get("headers", ())):
                self.fields["api_key"].widget.attrs["placeholder"] = "A key is stored. Type here to replace it."

    def values(self) -> dict[str, Any]:
        values = super().values() | {"body": self.cleaned_data["body"]}
        if self.chosen:
            values["url"] = self.chosen.complete(values["url"])
        if key := self.cleaned_data["api_key"]:
            header = self._key_header
            others = {name: text for name, text in values.get("headers", {}).items() if name.lower() != header.lower()}
            is_whole = header != "Authorization" or key.lower().startswith(("bearer ", "basic ", "token "))
            values["headers"] = {header: key if is_whole else f"Bearer {key}", **others}
        return values


class ProbeForm(forms.Form):
    query = forms.CharField(
        label="Question",
        required=False,
        max_length=MAX_QUERY_CHARS,
        help_text="Left empty, one of your queries is asked. Nothing is graded or saved.",
    )


class SuggestionForm(forms.Form):
    setting = forms.ChoiceField(choices=[(name, name) for name in SETTINGS])
    path = forms.CharField()


@admin.register(Target)
class TargetAdmin(OwnedAdmin):
    # A request's body can hold a secret that nothing marks as one.
    view_role = Role.ADMIN

    def get_urls(self) -> list[Any]:
        return [
            self.route("", self.listing, "changelist", methods=["GET"]),
            self.route("add/", self.edit, "add"),
            self.route("builtin/", self.use_builtin, "builtin", methods=["POST"]),
            self.route("<int:object_id>/change/", self.edit, "change"),
            self.route("<int:object_id>/test/", self.test),
            self.route("<int:object_id>/remove/", self.remove),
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
    @one_at_a_time
    def edit(self, request: Request, object_id: int | None = None) -> HttpResponse:
        target = None if object_id is None else self.row(request, object_id)
        first = "" if Target.objects.filter(name=Target.DEFAULT).exists() else Target.DEFAULT
        preset = request.GET.get("preset", "")
        form = merged_form(request, lambda data: TargetForm(data, target=target, suggested_name=first, preset=preset))
        if form.is_valid() and (saved := self._save(request, form, target)):
            messages.success(request, f"Saved the target {saved.name}.")
            if "test" in request.POST:
                # 307 repeats the POST there, so that no GET ever calls the assistant.
                return redirect(self.url("test", saved.pk), preserve_request=True)
            return redirect(self.url())
        title = f"The target “{target.name}”" if target else "Connect an assistant"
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
        form = ProbeForm(posted(request))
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
        title = f"Remove the target “{target.name}”?"
        return form_page(request, None, title, intro=intro, submit="Remove", back=self.url())

    def _page(self, request: Request, form: Any, title: str, template: str, target: Any, **more: Any) -> HttpResponse:
        return form_page(request, form, title, template=template, opts=self.opts, original=target, **more)
