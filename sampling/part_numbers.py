"""The numbers in a namespace's manuals that look like phone numbers, so that masking can keep them."""

from functools import cache, lru_cache
from uuid import UUID

from core.database import in_pages
from knowledge.models import Chunk
from sampling.masking import Mask, doubtful_numbers, mask
from sampling.suggestions import manuals_stamp
from tenants.models import Namespace


def mask_for(namespace: Namespace) -> Mask:
    """For one request or batch. It looks at the manuals only once it meets a doubtful number."""
    known = cache(lambda: _in_manuals(namespace.pk, manuals_stamp()))
    return lambda text: mask(text, lambda number: number in known())


@lru_cache(maxsize=128)
def _in_manuals(namespace_id: int, stamp: UUID | None) -> frozenset[str]:
    chunks = Chunk.objects.filter(namespace=namespace_id, is_current=True, text__regex=r"[0-9]([ .-]?[0-9]){9}")
    texts = in_pages(chunks.order_by().values_list("text", flat=True))
    return frozenset(number for text in texts for number in doubtful_numbers(text))
