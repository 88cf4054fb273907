"""Fakes of the products that have presets: each checks its request, and replies whole, streamed or with an error."""

import json
from itertools import accumulate

from aiohttp import web

KEY = "product-key-1"
PIECES = ["Remove", " ", "3 bolts."]
ANSWER = "".join(PIECES)
TITLE, PASSAGE = "cooling.pdf", "The cover has 3 bolts."
TROUBLE = "The model is out of quota"


def stream(events, form="data: {}\n\n"):
    lines = (event if isinstance(event, str) else form.format(json.dumps(event)) for event in events)
    return web.Response(text="".join(lines), content_type="text/event-stream")


class Product:
    """A handler for `serve`. `streamed` and `whole` are the settings that ask for each form of reply."""

    key = ("Authorization", f"Bearer {KEY}")
    streamed = {"body": {"stream": True}}
    whole = {"body": {"stream": False}}
    # What a user must add to the preset's body.
    body = {}

    def __init__(self):
        self.fails = False
        self.bodies = []

    async def __call__(self, request):
        if request.headers.get(self.key[0]) != self.key[1]:
            return web.json_response({"message": "Bad key"}, status=401)
        if not self.serves(request):
            return web.Response(status=404)
        self.bodies.append(body := await request.json())
        reply = self.reply(body, request)
        return reply if isinstance(reply, web.Response) else web.json_response(reply)

    def serves(self, request):
        return request.path_qs == self.path


class OpenAI(Product):
    path = "/v1/chat/completions"
    beside, inside = {}, {}
    finish_reason = "stop"

    def reply(self, body, request):
        assert body["messages"][-1]["role"] == "user"
        error = {"error": {"message": TROUBLE, "code": "insufficient_quota"}}
        if not body["stream"]:
            message = {"role": "assistant", "content": ANSWER, **self.inside}
            choice = {"message": message, "finish_reason": self.finish_reason}
            return error if self.fails else {"choices": [choice], **self.beside}
        deltas = [{"role": "assistant", **self.inside}, *({"content": piece} for piece in PIECES)]
        choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": self.finish_reason}]
        events = [{"choices": [], **self.beside}, *({"choices": [choice]} for choice in choices)]
        return stream([*events[:3], error] if self.fails else [*events, "data: [DONE]\n\n"])


class Responses(Product):
    path = "/v1/responses"
    finish_reason = None
    search_status = "completed"

    def reply(self, body, request):
        assert body["input"][-1]["role"] == "user" and body["store"] is False
        found = [{"file_id": "f1", "filename": TITLE, "text": PASSAGE, "score": 0.9, "attributes": {}}]
        results = found if "file_search_call.results" in body["include"] else None
        output = [
            {"type": "reasoning", "content": [{"type": "reasoning_text", "text": "A draft."}]},
            {"type": "file_search_call", "status": self.search_status, "results": results},
            {"type": "message", "content": [{"type": "output_text", "text": ANSWER, "annotations": []}]},
        ]
        response = {
            "status": "failed" if self.fails else "incomplete" if self.finish_reason else "completed",
            "output": output,
            "error": {"code": "server_error", "message": TROUBLE} if self.fails else None,
            "incomplete_details": self.finish_reason and {"reason": self.finish_reason},
        }
        if not body["stream"]:
            return response
        events = [
            {"type": "response.created", "response": {"output": [], "error": None}},
            {"type": "response.reasoning_text.delta", "delta": "A draft."},
            *({"type": "response.output_text.delta", "delta": piece} for piece in PIECES),
            {"type": "response.output_text.done", "text": ANSWER},
            {"type": f"response.{response['status']}", "response": response},
        ]
        return stream(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class OpenWebUI(OpenAI):
    path = "/api/chat/completions"
    beside = {
        "sources": [
            {
                "source": {"id": "manuals", "type": "collection"},
                "document": [PASSAGE, "Use a new gasket."],
                "metadata": [{"name": TITLE, "file_id": "f1", "page": 3, "page_label": "4"}, {"source": "parts.md"}],
            },
            {"source": {"id": "notes"}, "document": ["Let it cool."]},
        ]
    }

    def reply(self, body, request):
        assert body["params"]["function_calling"] == "legacy"
        return super().reply(body, request)


class Azure(OpenAI):
    path = "/openai/deployments/manuals/chat/completions?api-version=2024-02-01"
    key = ("api-key", KEY)
    inside = {"context": {"citations": [{"content": PASSAGE, "title": None, "filepath": TITLE, "chunk_id": "0"}]}}


class Dify(Product):
    path = "/v1/chat-messages"
    streamed = {"body": {"response_mode": "streaming"}}
    whole = {"body": {"response_mode": "blocking"}}
    replacement = None

    def reply(self, body, request):
        assert body["query"] and body["user"] and body["inputs"] == {}
        if body.get("conversation_id") not in (None, "issued-1"):
            return web.json_response({"code": "not_found", "message": "No such conversation"}, status=404)
        source = {"segment_id": "s1", "document_id": "d1", "document_name": TITLE, "content": PASSAGE}
        end = {"conversation_id": "issued-1", "metadata": {"retriever_resources": [source]}}
        error = {"status": 400, "code": "provider_quota_exceeded", "message": TROUBLE}
        if body["response_mode"] == "blocking":
            return web.json_response(error, status=400) if self.fails else {"event": "message", "answer": ANSWER, **end}
        events = [
            "event: ping\n\n",
            {"event": "node_finished", "data": {"outputs": {"answer": "A draft."}, "error": None}},
            *({"event": "agent_message", "answer": piece} for piece in PIECES),
            {"event": "agent_thought", "thought": ANSWER},
            # Its newer agents close with the whole answer.
            {"event": "message", "answer": ANSWER},
            *([{"event": "message_replace", "answer": self.replacement}] if self.replacement else []),
        ]
        return stream([*events, {"event": "error", **error} if self.fails else {"event": "message_end", **end}])


class RAGFlow(Product):
    path = "/api/v1/chat/completions"
    body = {"chat_id": "c1"}
    pieces = PIECES

    def reply(self, body, request):
        assert body["chat_id"] and body["messages"][-1]["role"] == "user"
        return self.answer(body)

    def answer(self, body):
        if body.get("session_id") not in (None, "issued-1"):
            return {"code": 102, "message": "Session not found!"}
        pieces = [PIECES[0], f"\n**ERROR**: {TROUBLE}"] if self.fails else self.pieces
        ids = {"id": "message-1", "session_id": "issued-1"}
        reference = {"chunks": [{"id": "k1", "document_id": "d1", "document_name": TITLE, "content": PASSAGE}]}
        if not body["stream"]:
            return {"code": 0, "data": {"answer": "".join(pieces), "reference": reference, **ids}}
        events = [*(event | ids for event in self.events(pieces, reference)), True]
        return stream([{"code": 0, "data": data} for data in events], "data:{}\n\n")

    def events(self, pieces, reference):
        flags = {"<think>": {"start_to_think": True}, "</think>": {"end_to_think": True}}
        unfinished = {"answer": "", "reference": {"chunks": []}, "final": False}
        events = [unfinished | flags.get(piece, {"answer": piece}) for piece in pieces]
        return [*events, {"answer": "", "reference": reference, "final": True}]


class OlderRAGFlow(RAGFlow):
    """The chat's id is in the path, a session must be started first, and each event holds the answer so far."""

    path = "/api/v1/chats/c1/completions"
    body = {}

    def serves(self, request):
        return request.path in (self.path, "/api/v1/chats/c1/sessions")

    def reply(self, body, request):
        if request.path != self.path:
            return {"code": 0, "data": {"id": "issued-1", "name": body["name"]}}
        assert body["question"] and "messages" not in body
        if "session_id" not in body:
            return {"code": 0, "data": {"answer": "Hello! What can I do?", "id": None, "session_id": "issued-2"}}
        return self.answer(body)

    def events(self, pieces, reference):
        so_far = [{"answer": text, "reference": {}} for text in accumulate(pieces)]
        return [*so_far, so_far[-1] | {"reference": reference}]


class AnythingLLM(Product):
    path = "/api/v1/workspace/manuals/chat"
    streamed, whole = {"path": "/api/v1/workspace/manuals/stream-chat"}, {}

    def serves(self, request):
        return request.path in (self.path, self.streamed["path"])

    def reply(self, body, request):
        assert body["message"] and body["sessionId"] and body["mode"] in ("chat", "query")
        sources = [{"title": TITLE, "text": PASSAGE}]
        error = {"type": "abort", "textResponse": None, "sources": [], "close": True, "error": TROUBLE}
        if request.path == self.path:
            return error if self.fails else {"textResponse": ANSWER, "sources": sources, "close": True, "error": None}
        piece = {"type": "textResponseChunk", "sources": [], "error": False}
        events = [piece | {"textResponse": text, "close": not text} for text in (*PIECES, "")]
        return stream([*events, error if self.fails else {"type": "finalizeResponseStream", "sources": sources}])


class Onyx(Product):
    path = "/api/chat/send-chat-message"

    def reply(self, body, request):
        assert body["message"] and body.get("chat_session_id") in (None, "issued-1")
        documents = [{"document_id": "d1", "semantic_identifier": TITLE, "blurb": PASSAGE}]
        if not body["stream"]:
            answers = {"answer": f"{ANSWER} [[1]](link)", "answer_citationless": ANSWER, "top_documents": documents}
            return answers | {"chat_session_id": "issued-1", "error_msg": TROUBLE if self.fails else None}
        packets = [
            {"type": "intermediate_report_delta", "content": "A draft."},
            {"type": "message_start", "final_documents": documents},
            *({"type": "message_delta", "content": piece} for piece in PIECES),
        ]
        last = {"error": TROUBLE} if self.fails else {"obj": {"type": "stop"}}
        return stream([{"chat_session_id": "issued-1"}, *({"obj": packet} for packet in packets), last], "{}\n")


class Flowise(Product):
    path = "/api/v1/prediction/flow-1"
    streamed, whole = {"body": {"streaming": True}}, {}
    metadata = {"source": TITLE}

    def reply(self, body, request):
        assert body["question"] and body["overrideConfig"]["sessionId"]
        documents = [{"pageContent": PASSAGE, "metadata": self.metadata}]
        key, sources = self.sources(documents)
        if not body["streaming"]:
            error = web.json_response({"success": False, "message": TROUBLE}, status=500)
            return error if self.fails else {"text": ANSWER, key: sources}
        events = [("start", PIECES[0]), *(("token", piece) for piece in PIECES)]
        events += [("error", TROUBLE) if self.fails else (key, sources), ("usedTools", [{"tool": "x"}])]
        events.append(("end", "[DONE]"))
        return stream([{"event": name, "data": data} for name, data in events], "message:\ndata:{}\n\n")

    def sources(self, documents):
        return "sourceDocuments", documents


class FlowiseAgentflow(Flowise):
    metadata = {"source": "blob", "pdf": {"info": {"Title": TITLE}}, "loc": {"pageNumber": 4}}

    def sources(self, documents):
        outputs = [{"question": "Bolts?"}, {"content": ANSWER, "sourceDocuments": documents}, {"content": ANSWER}]
        return "agentFlowExecutedData", [{"data": {"output": output}, "status": "FINISHED"} for output in outputs]


PRODUCTS = {
    "openai": OpenAI,
    "responses": Responses,
    "dify": Dify,
    "ragflow": RAGFlow,
    "open-webui": OpenWebUI,
    "anythingllm": AnythingLLM,
    "onyx": Onyx,
    "flowise": Flowise,
    "azure": Azure,
}
