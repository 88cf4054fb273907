"""The form for uploading documents, and the limit on the size of a form."""

from collections import Counter
from collections.abc import Callable
from pathlib import PurePath

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from unfold.widgets import UnfoldAdminFileFieldWidget

from knowledge.documents.readers import MAX_FILE_BYTES, READERS

View = Callable[[HttpRequest], HttpResponseBase]
MAX_FORM_BYTES = MAX_FILE_BYTES + 2**16


class Files(UnfoldAdminFileFieldWidget):
    """Unfold's script writes the chosen file's name into the nearest text box, so this widget has its own box."""

    allow_multiple_selected = True


class UploadForm(forms.Form):
    chosen = forms.Field(label="Files", widget=Files({"accept": ",".join(READERS)}), help_text="One or several.")
    doc_id = forms.CharField(
        label="Document id",
        required=False,
        help_text="The file's name by default. A file with a stored document's id becomes its next revision.",
    )

    def clean(self) -> None:
        if self.cleaned_data.get("doc_id") and len(self.cleaned_data.get("chosen", ())) > 1:
            self.add_error("doc_id", "An id names one document. Choose one file, or leave the id empty.")
        ids = Counter(PurePath(file.name).stem.strip() for file in self.cleaned_data.get("chosen", ()))
        if shared := [doc_id for doc_id, count in ids.items() if count > 1]:
            self.add_error("chosen", f"One file would replace another: both have the id {shared[0]}. Rename one.")


def refuse_large_forms(get_response: View) -> View:
    """A middleware. Django writes a whole form to disk before any page can check it. The API has its own limits."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        length = request.META.get("CONTENT_LENGTH") or ""
        if request.path.startswith("/admin/") and length.isdecimal() and int(length[:20]) > MAX_FORM_BYTES:
            message = f"This is over the limit of {MAX_FILE_BYTES // 2**20} MB. Go back, and send less at a time."
            return HttpResponse(message, status=413, content_type="text/plain")
        return get_response(request)

    return middleware
