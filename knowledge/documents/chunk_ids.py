"""Keeps apart the chunks of two documents that came with the same ids, and gives those ids back."""

# What a stored id has room for, after the longest that a file may give.
_DOCUMENT_CHARS = 49


def qualified(chunk_id: str, doc_id: str) -> str:
    return f"{chunk_id}@{doc_id[:_DOCUMENT_CHARS]}"


def as_given(chunk_id: str, doc_id: str) -> str:
    return chunk_id.removesuffix(qualified("", doc_id))
