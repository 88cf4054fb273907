"""A sampled document, whose second revision has left its query stale."""

from evals.domain.spec import QuerySpec
from knowledge.models import Chunk
from sampling.candidates import propose
from sampling.models import Origin, Sample, StaleCheck, StaleFact


def populate(namespace, mark):
    old = Chunk.objects.filter(is_current=False).last()
    new, owned = old.document.current.chunks.get(), {"namespace": namespace}
    spec = QuerySpec(query=f"Sampled {old.pk} {mark}", expected_facts=[mark])
    query, _ = propose(spec=spec, origin=Origin.DOCUMENT, source=old, **owned)
    StaleFact.objects.create(query=query, expects={"expected_facts": [mark]}, old=old, new=new, new_fact=mark, **owned)
    StaleCheck.objects.get_or_create(**owned)
    for section in (None, new.title):
        Sample.objects.create(revision=new.revision, section=section, state="done", summary=mark, **owned)
