"""The pages for suites, their cases, the import of cases, and the log of held-out use."""

from functools import partial
from itertools import count, takewhile
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.html import format_html

from core.errors import Refused
from core.parsing import MAX_BYTES
from core.text import counted, one_line
from evidence.admin.forms import ImportForm
from evidence.cases import MAX_ID_CHARS, parse_case
from evidence.models import EvidenceCase, HeldOutUse, Suite
from evidence.suites import import_cases, log_use, save_case
from evidence.tasks import request_import
from jobs.admin import to_task
from jobs.tasks import QUICK_BYTES
from tenants import audit
from tenants.admin.base import OwnedAdmin, actor_of, form_page
from tenants.admin.edits import merged_form, one_at_a_time
from tenants.admin.read_only import FilteredAdmin, ReadOnlyAdmin
from tenants.middleware import Request
from tenants.roles import Role

SPARE_ROWS = 2
# For each list: the labels of its two columns, and the height of the second.
LISTS = {"records": ("Id", "Text", 3), "expected": ("Record's id", "Quote", 2)}


def _textarea(label: str, rows: int, **options: Any) -> forms.CharField:
    return forms.CharField(label=label, strip=False, widget=forms.Textarea({"rows": rows, "data-grows": ""}), **options)


class CaseForm(forms.Form):
    """A case as a form, with a row for each record and each expected reference."""

    suite: "forms.ModelChoiceField[Suite]" = forms.ModelChoiceField(None, empty_label=None)
    key = forms.CharField(label="Case id", max_length=MAX_ID_CHARS)
    task = _textarea("Task", 2, required=False, help_text="What a live trial asks the model to do with the records.")
    rubric = _textarea("Rubric", 3, help_text="What the reviewer checks. Write it from the records, not from a draft.")
    held_out = forms.BooleanField(
        required=False, help_text="Keep it for the final test of a change. Each use is logged."
    )
    retired = forms.BooleanField(required=False, help_text="Leave it out of new comparisons.")

    def __init__(self, data: Any, *, case: EvidenceCase | None, initial: dict[str, Any], more: bool = False) -> None:
        """With `more`, it shows `data` again with more spare rows, unchecked."""
        stored = {}
        if case:
            spec = case.spec
            stored = {"suite": case.suite_id, "key": case.key, "held_out": case.held_out, "retired": case.retired}
            stored |= {"task": spec.task, "rubric": spec.rubric}
            for name, pairs in zip(LISTS, (spec.texts.items(), spec.expected), strict=True):
                for row, pair in enumerate(pairs):
                    stored |= {f"{name}_{row}_id": pair[0], f"{name}_{row}_text": pair[1]}
        if more:
            fixed = {name: stored[name] for name in ("suite", "key") if case}
            super().__init__(initial=data.dict() | fixed)
        else:
            super().__init__(data, initial=initial | stored)
        self.fields["suite"].queryset = Suite.objects.all()  # type: ignore[attr-defined]
        self.fields["suite"].disabled = self.fields["key"].disabled = bool(case)
        self.sizes = {}
        shown = data or stored
        for name, (first, second, height) in LISTS.items():
            given = sum(takewhile(bool, (f"{name}_{row}_id" in shown for row in count())))
            self.sizes[name] = given + (0 if self.is_bound else SPARE_ROWS)
            for row in range(self.sizes[name]):
                self.fields[f"{name}_{row}_id"] = forms.CharField(label=first, required=False, strip=False)
                self.fields[f"{name}_{row}_text"] = _textarea(second, height, required=False)

    def rows(self) -> dict[str, list[tuple[forms.BoundField, forms.BoundField]]]:
        return {
            name: [(self[f"{name}_{row}_id"], self[f"{name}_{row}_text"]) for row in range(size)]
            for name, size in self.sizes.items()
        }

    def clean(self) -> None:
        if self.errors:
            return
        pairs = {
            name: [pair for row in rows if "".join(pair := [self._value(field.name) for field in row]).strip()]
            for name, rows in self.rows().items()
        }
        content = {
            "records": [{"id": record_id, "text": text} for record_id, text in pairs["records"]],
            "expected": pairs["expected"],
            "rubric": self._value("rubric"),
            "task": self._value("task"),
            "split": "held_out" if self.cleaned_data["held_out"] else "development",
        }
        if not content["records"]:
            raise forms.ValidationError("A case needs a record. Give one an id and a text.")
        try:
            self.spec = parse_case(content, place="This case")
        except Refused as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def _value(self, name: str) -> str:
        """Browsers rewrite line ends. Text that nobody touched must keep its bytes, or its reviews would go stale."""
        typed, stored = _unix_newlines(self.cleaned_data[name]), self.initial.get(name, "")
        return stored if typed == _unix_newlines(stored) else typed.strip()


@admin.register(EvidenceCase)
class CaseAdmin(FilteredAdmin):
    write_role = Role.REVIEWER
    intro = "A case holds source records, the references that a draft must cite, and a rubric for its reviewer."
    add_label = "Add a case"
    list_display = ["key", "suite", "split", "rubric"]
    list_filter = ["suite", "held_out", "retired"]
    list_select_related = ["suite"]
    # Not the content, or a search could read held-out cases without being logged.
    search_fields = ["key"]

    def split(self, case: EvidenceCase) -> str:
        return ("Held out" if case.held_out else "Development") + ", retired" * case.retired

    def rubric(self, case: EvidenceCase) -> str:
        return "" if case.held_out else one_line(case.content["rubric"], 120)

    @one_at_a_time
    def changeform_view(self, request: Any, object_id: str | None = None, *args: Any, **kwargs: Any) -> HttpResponse:
        case = self.row(request, object_id) if object_id else None
        may_write = self.has_write_permission(request)
        if not may_write and (request.method == "POST" or not case or case.held_out):
            raise PermissionDenied
        build = partial(CaseForm, case=case, initial={"suite": request.GET.get("suite")})
        form = build(request.POST, more=True) if "more" in request.POST else merged_form(request, build)
        if form.is_valid() and (done := self._save(request, form, is_new=not case)):
            return done
        if case:
            log_use([case], actor=actor_of(request), purpose="Opened")
        return form_page(
            request,
            form,
            f"Case {case}" if case else "Add a case",
            back=self.url(),
            template="evidence/case.html",
            opts=self.opts,
            original=case,
            may_write=may_write,
        )

    def _save(self, request: Request, form: CaseForm, *, is_new: bool) -> HttpResponse | None:
        given = {name: form.cleaned_data[name] for name in ("suite", "key", "retired")}
        try:
            case = save_case(spec=form.spec, is_new=is_new, actor=actor_of(request), **given)
        except Refused as refusal:
            form.add_error("key", str(refusal))
            return None
        messages.success(request, f"Saved case “{case}”.")
        return redirect(f"{self.url()}?suite__id__exact={case.suite_id}")


@admin.register(Suite)
class SuiteAdmin(OwnedAdmin):
    write_role = Role.REVIEWER
    list_display = ["name", "development", "held_out", "about"]
    list_before_template = "evidence/suite_tools.html"

    def get_urls(self) -> list[Any]:
        page = self.page(self.import_page, role=Role.REVIEWER)
        return [path("import/", page, name="evidence_suite_import"), *super().get_urls()]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Suite]:
        return Suite.objects.annotate(
            open_count=Count("cases", filter=Q(cases__held_out=False)),
            held_count=Count("cases", filter=Q(cases__held_out=True)),
        ).order_by("name")

    def development(self, suite: Any) -> str:
        return _cases_link(suite, suite.open_count, held_out=False)

    def held_out(self, suite: Any) -> str:
        return _cases_link(suite, suite.held_count, held_out=True)

    @admin.display(description="Description")
    def about(self, suite: Suite) -> str:
        return one_line(suite.description, 100)

    def save_model(self, request: Any, obj: Suite, form: Any, change: bool) -> None:
        request.namespace.lock()
        if Suite.objects.filter(name=obj.name).exclude(pk=obj.pk).exists():
            raise Refused(f"There is already a suite “{obj}”. Choose another name.")
        super().save_model(request, obj, form, change)
        summary = f"{'Changed' if change else 'Created'} the suite “{obj}”."
        audit.record(namespace=request.namespace, actor=actor_of(request), action="evidence.suite", summary=summary)

    def import_page(self, request: Request) -> HttpResponse:
        form = ImportForm(request.POST or None, request.FILES or None)
        if form.is_valid():
            file = form.cleaned_data.pop("file")
            data = file.read(MAX_BYTES + 1)
            given = {"namespace": request.namespace, "actor": actor_of(request), **form.cleaned_data}
            try:
                if len(data) > QUICK_BYTES:
                    return to_task(request_import(file=(file.name, data), **given))
                summary = import_cases(data=data, filename=file.name, **given)
            except Refused as refusal:
                form.add_error("file", str(refusal))
            else:
                messages.success(request, one_line(summary, 400))
                return redirect(self.url())
        return form_page(request, form, "Import cases", submit="Import", back=self.url(), opts=self.opts)


@admin.register(HeldOutUse)
class HeldOutUseAdmin(ReadOnlyAdmin):
    list_display = ["at", "actor", "suite", "purpose", "cases"]
    list_filter = ["suite"]
    list_select_related = ["suite"]
    intro = "Each look at a held-out case makes it less of a fair test. Replace those that a change was tuned on."

    def cases(self, use: HeldOutUse) -> str:
        return f"{len(use.keys)}: {one_line(', '.join(use.keys), 80)}"

    def detail(self, request: Request, use: HeldOutUse) -> HttpResponse:
        return self.render(request, "evidence/use.html", title=str(use), original=use, use=use)


def _unix_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _cases_link(suite: Suite, count: int, *, held_out: bool) -> str:
    query = {"suite__id__exact": suite.pk, "held_out__exact": int(held_out)}
    url = reverse("admin:evidence_evidencecase_changelist", query=query)
    return format_html('<a class="pl-link" href="{}">{}</a>', url, counted(count, "case"))
