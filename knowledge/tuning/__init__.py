"""A namespace's ontology, fault codes, retrieval settings and prompt notes, as one versioned document."""
