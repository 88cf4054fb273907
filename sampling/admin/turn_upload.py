"""The page that imports a file of turns."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import redirect

from core.errors import Refused
from core.parsing import MAX_BYTES, check_size
from core.text import one_line
from evals.queries.formats import FORMAT_LABELS
from jobs.admin import to_task
from jobs.tasks import QUICK_BYTES, request_task
from sampling.models import Turn
from sampling.traffic.turn_files import IMPORT, import_turns
from tenants.admin.base import OwnedAdmin, actor_of, form_page, posted
from tenants.middleware import Request
from tenants.roles import Role

INTRO = (
    "Each row is a question that a real user asked, with the assistant's answer. "
    "Email addresses, phone numbers and card numbers are masked before any turn is stored."
)


class TurnFileForm(forms.Form):
    file = forms.FileField(
        help_text=f"{FORMAT_LABELS}, up to {MAX_BYTES // 2**20} MB. It needs the columns query and answer, "
        "and may have id, sources, history, tags, session, user and at."
    )


@admin.register(Turn)
class TurnUploadAdmin(OwnedAdmin):
    view_role = write_role = Role.REVIEWER

    def get_urls(self) -> list[Any]:
        return [self.route("", self.upload, "changelist")]

    def has_add_permission(self, request: Any) -> bool:
        return False

    def upload(self, request: Request) -> HttpResponse:
        form = TurnFileForm(posted(request), request.FILES or None)
        if form.is_valid():
            file = form.cleaned_data["file"]
            data, actor = file.read(MAX_BYTES + 1), actor_of(request)
            try:
                if len(data) > QUICK_BYTES:
                    check_size(data, filename=file.name)
                    task = request_task(
                        namespace=request.namespace,
                        kind=IMPORT,
                        subject=f"import of turns from {one_line(file.name, 200)}",
                        title=f"Importing {one_line(file.name, 100)}",
                        page=self.url(),
                        actor=actor,
                        given=[(file.name, data)],
                    )
                    return to_task(task)
                imported = import_turns(namespace=request.namespace, data=data, filename=file.name, actor=actor)
            except Refused as refusal:
                form.add_error("file", forms.ValidationError(str(refusal).splitlines()))
            else:
                messages.success(request, str(imported))
                return redirect(self.url())
        return form_page(request, form, "Import turns", intro=INTRO, submit="Import", opts=self.opts)
