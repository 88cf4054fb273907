"""A finished task with a file, and a measured section."""

from jobs.files import parts_of
from jobs.models import FilePart, Task
from knowledge.models import Document
from sampling.models import Section


def populate(namespace, mark):
    texts = dict.fromkeys(("subject", "title", "requested_by", "summary"), mark)
    task = Task.objects.create(
        namespace=namespace, kind="coverage", page="/admin/", state="done", filename="a.csv", **texts
    )
    FilePart.objects.bulk_create(parts_of(task, FilePart.OUTPUT, [b"a"]))
    Section.objects.create(
        namespace=namespace,
        document=Document.objects.get(title=mark, doc_id=f"asked {mark}"),
        title=mark,
        position=0,
        stamp="old",
    )
