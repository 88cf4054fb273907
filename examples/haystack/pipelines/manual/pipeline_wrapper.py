"""A Haystack pipeline that answers from a manual. Hayhooks serves `run_api` at POST /manual/run."""

import json
import os
import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from hayhooks import BasePipelineWrapper
from haystack import Document, Pipeline, component
from haystack.components.builders import AnswerBuilder, ChatPromptBuilder
from haystack.components.converters import TextFileToDocument
from haystack.components.embedders import OpenAIDocumentEmbedder, OpenAITextEmbedder
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.components.preprocessors import MarkdownHeaderSplitter
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever, InMemoryEmbeddingRetriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.utils import Secret

SETTINGS = Path("settings.yaml")
# A section and its five questions may all be found.
HITS_A_SECTION = 6
TEMPLATE = """
{% message role="system" %}{{ prompt }} {{ prompt_note }}
{% for document in documents %}<source name="{{ document.meta.file_path }}">{{ document.content }}</source>
{% endfor %}{% endmessage %}
{% for turn in history %}{% message role=turn.role %}{{ turn.content }}{% endmessage %}{% endfor %}
{% message role="user" %}{{ question }}{% endmessage %}
"""
COMMON_WORDS = re.compile(r"an?|and|are|be|can|do|does|for|how|i|in|is|it|my|of|on|or|the|to|what|which|why|with")


def keywords(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"\w+", text.lower()) if not COMMON_WORDS.fullmatch(word)}


@component
class Quoter:
    """Takes the place of a chat model: it quotes the paragraph that shares the most words with the question."""

    @component.output_types(replies=list[str])
    def run(self, documents: list[Document], question: str, search: str) -> dict[str, list[str]]:
        best, most = "The manual doesn't say.", len(keywords(question))
        for document in documents:
            for paragraph in re.findall(r"^[^#\n].*", document.content, re.MULTILINE):
                words = keywords(f"{document.meta.get('header', '')} {paragraph}")
                if (shared := len(words & keywords(question)) + len(words & keywords(search))) > most:
                    best, most = paragraph.strip(" *"), shared
        return {"replies": [best]}


@component
class SectionRanker:
    """Puts its section in the place of each question that was found, and keeps the best `top_k`.

    OpenInference knows a ranker by its name. Under another, a trace would give all of the search's hits as sources.
    """

    def __init__(self, by_id: dict[str, Document]) -> None:
        self.by_id = by_id

    @component.output_types(documents=list[Document])
    def run(self, documents: list[Document], top_k: int) -> dict[str, list[Document]]:
        best: dict[str, Document] = {}
        for found in documents:
            section = self.by_id[found.meta.get("chunk_id", found.id)]
            best.setdefault(section.id, replace(section, score=found.score))
        return {"documents": list(best.values())[:top_k]}


def read_settings() -> dict[str, Any]:
    return yaml.safe_load(SETTINGS.read_bytes())


def manual_files(settings: dict[str, Any]) -> tuple[Path, ...]:
    if not (files := tuple(sorted(Path(settings["manual"]).rglob("*.md")))):
        raise FileNotFoundError(f"The folder {settings['manual']} has no .md files. Check `manual` in {SETTINGS}.")
    return files


def sections(files: tuple[Path, ...]) -> list[Document]:
    pages = TextFileToDocument().run(sources=list(files))["documents"]
    return MarkdownHeaderSplitter().run(documents=pages)["documents"]


def questions(path: str | None, by_id: dict[str, Document]) -> list[Document]:
    """The rows of `planara-eval export_questions`, except those whose section has changed since."""
    rows = map(json.loads, Path(path).read_bytes().splitlines()) if path else []
    return [
        Document(id=row["id"], content=row["text"], meta={"chunk_id": row["chunk_id"]})
        for row in rows
        if row["chunk_id"] in by_id
    ]


@lru_cache(maxsize=1)
def build(
    files: tuple[Path, ...],
    changed_at: tuple[int, ...],
    model: str | None,
    base_url: str | None,
    embedding_model: str | None,
    questions_file: str | None,
) -> Pipeline:
    """`changed_at` holds each file's time of change, so that an edit builds the pipeline again."""
    by_id = {section.id: section for section in sections(files)}
    documents = [*by_id.values(), *questions(questions_file, by_id)]
    store = InMemoryDocumentStore(shared=False, embedding_similarity_function="cosine")
    key = Secret.from_token(os.environ.get("MODEL_API_KEY") or "none")

    pipeline = Pipeline()
    if embedding_model:
        embedder = {"api_key": key, "model": embedding_model, "api_base_url": base_url}
        documents = OpenAIDocumentEmbedder(**embedder, raise_on_failure=True).run(documents=documents)["documents"]
        pipeline.add_component("embedder", OpenAITextEmbedder(**embedder))
        pipeline.add_component("search", InMemoryEmbeddingRetriever(store))
        pipeline.connect("embedder.embedding", "search.query_embedding")
    else:
        pipeline.add_component("search", InMemoryBM25Retriever(store))
    store.write_documents(documents)
    pipeline.add_component("retriever", SectionRanker(by_id))
    pipeline.connect("search.documents", "retriever.documents")
    pipeline.add_component("answer", AnswerBuilder())
    if model:
        pipeline.add_component("reader", ChatPromptBuilder(TEMPLATE))
        pipeline.add_component("llm", OpenAIChatGenerator(api_key=key, model=model, api_base_url=base_url))
        pipeline.connect("reader.prompt", "llm.messages")
        pipeline.connect("llm.replies", "answer.replies")
    else:
        pipeline.add_component("reader", Quoter())
        pipeline.connect("reader.replies", "answer.replies")
    pipeline.connect("retriever.documents", "reader.documents")
    pipeline.connect("retriever.documents", "answer.documents")
    return pipeline


def current() -> tuple[dict[str, Any], Pipeline]:
    settings = read_settings()
    files = manual_files(settings)
    changed_at = tuple(Path(path).stat().st_mtime_ns for path in (*files, settings["questions"]) if path)
    named = (settings[name] for name in ("model", "base_url", "embedding_model", "questions"))
    return settings, build(files, changed_at, *named)


class PipelineWrapper(BasePipelineWrapper):
    def setup(self) -> None:
        _, self.pipeline = current()

    def run_api(
        self,
        question: str,
        history: list[dict[str, str]] | None = None,
        top_k: int | None = None,
        prompt_note: str = "",
    ) -> dict[str, Any]:
        """Answers a question. `history` holds earlier turns, as {role, content}."""
        settings, pipeline = current()
        history = history or []
        # A follow-up such as "And MISO?" is searched together with the question before it.
        search = " ".join([*[turn["content"] for turn in history if turn["role"] == "user"][-1:], question])
        top_k = top_k or settings["top_k"]
        inputs: dict[str, dict[str, Any]] = {
            "search": {"top_k": top_k * HITS_A_SECTION},
            "retriever": {"top_k": top_k},
            "reader": {"question": question},
            "answer": {"query": question},
        }
        if settings["embedding_model"]:
            inputs["embedder"] = {"text": search}
        else:
            inputs["search"] |= {"query": search}
        if settings["model"]:
            inputs["reader"] |= {"prompt": settings["prompt"], "prompt_note": prompt_note, "history": history}
            inputs["llm"] = {"generation_kwargs": settings["generation"]}
        else:
            inputs["reader"] |= {"search": search}
        answer = pipeline.run(inputs)["answer"]["answers"][0]
        meta = {key: answer.meta.get(key) for key in ("model", "usage", "finish_reason")}
        return {"data": answer.data, "documents": [document.to_dict() for document in answer.documents], "meta": meta}
