"""Finds the fault codes that a typing slip or a new revision has left pointing nowhere."""

from knowledge.models import Chunk
from knowledge.search.corpus import section_key, section_names
from knowledge.tuning.document import Tuning


def lost_fault_codes(tuning: Tuning) -> list[str]:
    chunks = dict(Chunk.objects.filter(is_current=True).values_list("chunk_id", "title"))
    names = {name for title in set(chunks.values()) for name in section_names(title)}
    mapped = [entry for entry in tuning.fault_codes if entry.section]
    return [entry.code for entry in mapped if entry.section not in chunks and section_key(entry.section) not in names]
