"""A small assistant on loopback, which answers with the manual's section that best fits the question."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

import facts


class ManualAssistant:
    def __init__(self, manual: str) -> None:
        self.manual = manual

    def reply(self, question: str) -> dict[str, Any]:
        sections = re.findall(r"^### (.+?)\n(.*?)(?=^#|\Z)", self.manual, flags=re.MULTILINE | re.DOTALL)
        held = [set(facts.terms(f"{title}. {text}")) for title, text in sections]
        weights = {
            term: math.log(1 + len(held) / (1 + sum(term in terms for terms in held))) for term in facts.terms(question)
        }
        shares = [
            sum(weights[term] for term in terms & weights.keys()) / (sum(weights.values()) or 1) for terms in held
        ]
        share, (title, text) = max(zip(shares, sections, strict=True))
        if not share:
            return {"answer": "I can't find that in the manual.", "confidence": 0, "sources": []}
        answer = text.strip() if "|" in text else " ".join(text.split())
        return {"answer": answer, "confidence": round(share, 2), "sources": [{"title": title, "text": answer}]}

    @contextmanager
    def serving(self) -> Iterator[str]:
        assistant = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                body = json.dumps(assistant.reply(asked["query"])).encode()
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: Any) -> None:
                pass

        with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
            Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/query"
            finally:
                server.shutdown()
