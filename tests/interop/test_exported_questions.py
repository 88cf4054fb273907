"""docs/how-to/export-questions.md, followed on the example assistant. `pytest -s` prints the effect."""

import asyncio
import json
import re
import shutil
import subprocess
from pathlib import Path

import httpx2
import yaml
from aiohttp import web

from integrations.embeddings import embed
from tests.interop.services import ENVIRONMENTS, free_port, planara, running
from tests.support.processes import start

EXAMPLE = Path(__file__).parents[2] / "examples" / "haystack"
SLUG = ("--namespace", "own-index")


async def models(request):
    """Real vectors, from the local model. The questions are made by rule, from the passage alone."""
    body = await request.json()
    if request.path.endswith("/embeddings"):
        vectors = await asyncio.to_thread(embed, [body["input"]] if isinstance(body["input"], str) else body["input"])
        data = [{"index": at, "embedding": vector.tolist()} for at, vector in enumerate(vectors)]
        return web.json_response({"data": data, "model": "local", "usage": {"prompt_tokens": 1, "total_tokens": 1}})
    lines = re.findall(r"^[^#\n].*", json.loads(body["messages"][1]["content"])["passage"], re.MULTILINE)
    openings = [words[:12] for words in (line.strip(" *").split() for line in lines) if len(words) > 3]
    drafts = [{"question": f"What about {' '.join(words)}?", "answer": " ".join(words[:4])} for words in openings[:5]]
    message = {"role": "assistant", "content": json.dumps({"questions": drafts})}
    return web.json_response({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})


def test_questions_for_the_assistants_own_sections_lead_its_search_to_them(tmp_path, serve):
    folder, port, base_url = tmp_path / "haystack", free_port(), f"{serve(models)}/v1"
    shutil.copytree(EXAMPLE, folder, ignore=lambda at, _: [".venv", "manual"] * (Path(at) == EXAMPLE))
    config, settings, base = folder / "planara.yaml", folder / "settings.yaml", f"http://127.0.0.1:{port}"
    config.write_text(config.read_text().replace("http://127.0.0.1:1416", base).replace("adapters", SLUG[1]))
    usual = yaml.safe_load(settings.read_text()) | {"base_url": base_url}
    env = {"PORT": str(port), "VENV": str(ENVIRONMENTS / "haystack")}
    with running(["./serve.sh"], folder=folder, env=env, ready_url=f"{base}/status/manual"):
        planara("configure", config)
        subprocess.run(
            [ENVIRONMENTS / "haystack/bin/python", "export_chunks.py", "chunks.jsonl"], cwd=folder, check=True
        )
        planara("ingest", *SLUG, folder / "chunks.jsonl")
        chat = {"PLANARA_CHAT_MODEL": "by-rule", "OPENAI_BASE_URL": base_url, "OPENAI_API_KEY": "none"}
        writer = start("generate_questions", *SLUG, env=chat)
        print(*writer.communicate())
        planara("export_questions", *SLUG, folder / "questions.jsonl")
        row = json.loads((folder / "questions.jsonl").read_text().splitlines()[0])

        for model in (None, "local"):
            for questions in (None, "questions.jsonl"):
                settings.write_text(yaml.safe_dump(usual | {"embedding_model": model, "questions": questions}))
                reply = httpx2.post(f"{base}/manual/run", json={"question": row["text"]}, timeout=120).json()
                found = [document["id"] for document in reply["result"]["documents"]]
                assert len(set(found)) == usual["top_k"] and (not questions or found[0] == row["chunk_id"])
                output, _ = start("nightly_eval", *SLUG, "--json", env={}).communicate()
                outcomes = [result["outcome"] for result in json.loads(output)["runs"][0]["results"]]
                print(
                    f"Vectors: {model}. Questions: {questions}. Passed: {outcomes.count('passed')} of {len(outcomes)}"
                )
