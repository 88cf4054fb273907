"""The shipped evidence examples, as data that a test may change."""

import json

from evals.evidence.gate.command import EXAMPLES


def example(name):
    return json.loads((EXAMPLES / f"{name}.json").read_text())


def draft_in(row):
    return json.loads(row["response"]["choices"][0]["message"]["content"])


def put_draft(row, draft):
    row["response"]["choices"][0]["message"]["content"] = json.dumps(draft)
