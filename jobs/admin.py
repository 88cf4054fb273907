"""Tasks: their list, and the page that shows one's progress and gives its file."""

from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.utils.http import content_disposition_header

from jobs import files
from jobs.models import FilePart, Task
from jobs.tasks import cancel_task
from tenants.admin.base import actor_of, has_role
from tenants.admin.read_only import ReadOnlyAdmin
from tenants.middleware import Request
from tenants.roles import Role


@admin.register(Task)
class TaskAdmin(ReadOnlyAdmin):
    intro = "Long work that people asked for in the last day, such as a dry run or a large export."
    list_display = ["title", "status", "requested_by", "requested_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Task]:
        return super().get_queryset(request).defer("arguments", "findings")

    def get_urls(self) -> list[Any]:
        return [
            self.route("<int:object_id>/cancel/", self.cancel, role=Role.VIEWER, methods=["POST"]),
            self.route("<int:object_id>/download/", self.download, methods=["GET"]),
            *super().get_urls(),
        ]

    def status(self, task: Task) -> str:
        if task.state == Task.State.WAITING:
            return "Under way" if task.lease else "Waiting"
        return "Cancelled" if task.is_cancelled else task.get_state_display()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": "Tasks"})

    def detail(self, request: Request, task: Task) -> HttpResponse:
        shown = task_note(request, task)
        return self.render(request, "jobs/task.html", title=task.title, original=task, task=task, note=shown)

    def cancel(self, request: Request, object_id: int) -> HttpResponse:
        if not _may_cancel(request, task := self.row(request, object_id)):
            raise PermissionDenied
        cancel_task(task=task, actor=actor_of(request))
        return redirect(self._after_refusal(request))

    def download(self, request: Request, object_id: int) -> StreamingHttpResponse:
        task = self.row(request, object_id)
        if not task.filename or task.state != Task.State.DONE:
            raise Http404
        if task.arguments.get("is_for_admins") and not has_role(request, Role.ADMIN):
            raise PermissionDenied
        headers = {"Content-Disposition": content_disposition_header(True, task.filename) or ""}
        pieces = files.read(task, FilePart.OUTPUT)
        return StreamingHttpResponse(pieces, content_type="application/octet-stream", headers=headers)


def task_note(request: HttpRequest, task: Task | None) -> str:
    """For any page: the task's progress with a button to cancel it, or how it ended. The page reloads meanwhile."""
    if not task:
        return ""
    return render_to_string("jobs/note.html", {"task": task, "may_cancel": _may_cancel(request, task)}, request)


def to_task(task: Task) -> HttpResponse:
    return redirect("admin:jobs_task_change", task.pk)


def _may_cancel(request: HttpRequest, task: Task) -> bool:
    return has_role(request, Role.ADMIN) or task.requested_by == actor_of(request)
