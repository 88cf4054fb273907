"""Writes the assistant's own sections as JSON Lines, with their ids, for `planara-eval ingest`."""

import json
import sys
from pathlib import Path

from pipelines.manual.pipeline_wrapper import manual_files, read_settings, sections

if __name__ == "__main__":
    with Path(sys.argv[1]).open("w", encoding="utf-8") as file:
        for section in sections(manual_files(read_settings())):
            title = " > ".join(filter(None, [section.meta["file_path"], section.meta.get("header")]))
            print(json.dumps({"id": section.id, "title": title, "text": section.content}), file=file)
