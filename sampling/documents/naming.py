"""What a manual calls its equipment."""

from collections import Counter
from pathlib import PurePosixPath

from knowledge.models import Chunk, Document
from sampling.drafting.english import names_in

CHUNKS_READ = 300
FEWEST_MENTIONS = 3


def product_name(document: Document) -> str:
    """The name that it keeps using, or that most pages of its folder do. Empty if there is none."""
    chunks = Chunk.objects.filter(is_current=True)
    own = Counter(names_in(" ".join(chunks.filter(document=document).values_list("text", flat=True)[:CHUNKS_READ])))
    folder = PurePosixPath(document.doc_id).parent
    near = chunks.filter(document__doc_id__startswith=f"{folder}/" if folder.name else "")
    pages = list(near.values_list("document", "text")[:CHUNKS_READ])
    users = Counter(name for _, name in {(page, name) for page, text in pages for name in names_in(text)})
    count = len({page for page, _ in pages})
    names = [name for name, mentions in own.most_common(1) if mentions >= FEWEST_MENTIONS]
    names += [name for name, used in users.most_common(1) if used >= FEWEST_MENTIONS and used * 2 > count]
    return names[0] if names else ""
