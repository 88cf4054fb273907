"""Answers one follow-up with a real library: `python traced_clients.py LIBRARY MODULE:INSTRUMENTOR`.

It runs in an environment of its own. Only the standard variables say where its traces go.
"""

import pkgutil
import sys

QUESTION = "How tight is the drain plug? I'm on 4155550132"
PASSAGE = "Tighten the drain plug to 27 Nm."
HISTORY = [{"role": "user", "content": "Which oil?"}, {"role": "assistant", "content": "10W-30."}]


def openai():
    from openai import OpenAI

    system = {"role": "system", "content": f'<source name="oil.md">{PASSAGE}</source>'}
    OpenAI().chat.completions.create(model="reader", messages=[system, *HISTORY, {"role": "user", "content": QUESTION}])


def langchain():
    from langchain_core.documents import Document
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.output_parsers import StrOutputParser
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import RunnablePassthrough

    class Manual(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document(PASSAGE, metadata={"source": "oil.md", "page": 3})]

    prompt = ChatPromptTemplate([("placeholder", "{chat_history}"), ("user", "Use {context} to answer {input}")])
    search = RunnablePassthrough.assign(context=(lambda given: given["input"]) | Manual())
    chain = search | prompt | FakeListChatModel(responses=[PASSAGE], metadata={"model": "reader"}) | StrOutputParser()
    chain.invoke({"input": QUESTION, "chat_history": HISTORY}, {"metadata": {"session_id": "s1"}})


def llama_index():
    from llama_index.core.llms import CompletionResponse, MockLLM
    from llama_index.core.query_engine import RetrieverQueryEngine
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, TextNode

    class Manual(BaseRetriever):
        def _retrieve(self, query_bundle):
            return [NodeWithScore(node=TextNode(text=PASSAGE, metadata={"file_name": "oil.md"}), score=1)]

    class Model(MockLLM):
        def complete(self, prompt, formatted=False, **options):
            return CompletionResponse(text=PASSAGE)

    RetrieverQueryEngine.from_args(Manual(), llm=Model()).query(QUESTION)


def instrument(instrumentor):
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    provider = TracerProvider()
    # Each span goes in a request of its own, the innermost first.
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    pkgutil.resolve_name(instrumentor)().instrument(tracer_provider=provider)


if __name__ == "__main__":
    instrument(sys.argv[2])
    {"openai": openai, "langchain": langchain, "llama_index": llama_index}[sys.argv[1]]()
