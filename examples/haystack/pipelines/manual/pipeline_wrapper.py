"""A Haystack pipeline that answers from a manual. Hayhooks serves `run_api` at POST /manual/run."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import yaml
from hayhooks import BasePipelineWrapper
from haystack import Document, Pipeline, component
from haystack.components.builders import AnswerBuilder, ChatPromptBuilder
from haystack.components.converters import TextFileToDocument
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.components.preprocessors import MarkdownHeaderSplitter
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.utils import Secret

SETTINGS = Path("settings.yaml")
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


@lru_cache(maxsize=1)
def build(files: tuple[tuple[Path, int], ...], model: str | None, base_url: str | None) -> Pipeline:
    """`files` holds each file's time of change, so that an edit builds the pipeline again."""
    pages = TextFileToDocument().run(sources=[path for path, _ in files])["documents"]
    store = InMemoryDocumentStore(shared=False)
    store.write_documents(MarkdownHeaderSplitter().run(documents=pages)["documents"])

    pipeline = Pipeline()
    pipeline.add_component("retriever", InMemoryBM25Retriever(store))
    pipeline.add_component("answer", AnswerBuilder())
    if model:
        key = Secret.from_token(os.environ.get("MODEL_API_KEY") or "none")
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
    settings = yaml.safe_load(SETTINGS.read_bytes())
    files = tuple((path, path.stat().st_mtime_ns) for path in sorted(Path(settings["manual"]).rglob("*.md")))
    if not files:
        raise FileNotFoundError(f"The folder {settings['manual']} has no .md files. Check `manual` in {SETTINGS}.")
    return settings, build(files, settings["model"], settings["base_url"])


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
        inputs: dict[str, dict[str, Any]] = {
            "retriever": {"query": search, "top_k": top_k or settings["top_k"]},
            "reader": {"question": question},
            "answer": {"query": question},
        }
        if settings["model"]:
            inputs["reader"] |= {"prompt": settings["prompt"], "prompt_note": prompt_note, "history": history}
            inputs["llm"] = {"generation_kwargs": settings["generation"]}
        else:
            inputs["reader"] |= {"search": search}
        answer = pipeline.run(inputs)["answer"]["answers"][0]
        meta = {key: answer.meta.get(key) for key in ("model", "usage", "finish_reason")}
        return {"data": answer.data, "documents": [document.to_dict() for document in answer.documents], "meta": meta}
