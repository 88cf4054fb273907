"""The queries that `sample_queries` draws from a folder of manuals, printed to be read, with their counts.

python -m bench.sampling MANUALS... [--most N] [--model NAME --base-url URL]
"""

import argparse
import re
from pathlib import Path

from bench.installation import scratch_installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manuals", nargs="+", type=Path, help="files or folders; each gets a namespace of its own")
    parser.add_argument("--most", default="10", help="queries from each document")
    parser.add_argument("--model", default="", help="a chat model; without one, the rules draft")
    parser.add_argument("--base-url", default="")
    options = parser.parse_args()
    model = {"PLANARA_CHAT_MODEL": options.model, "OPENAI_BASE_URL": options.base_url, "OPENAI_API_KEY": "none"}
    with scratch_installation(**(model if options.model else {})) as installation:
        slugs = [f"manual-{at}" for at in range(len(options.manuals))]
        installation.configure(slugs, [{"query": "None", "status": "retired"}], url="http://127.0.0.1/")
        for slug, manual in zip(slugs, options.manuals, strict=True):
            installation.command("ingest", "--namespace", slug, str(manual))
            first, again = (
                installation.command("sample_queries", "--namespace", slug, "--most", options.most) for _ in range(2)
            )
            added = [int(count) for count in re.findall(r"Added (\d+) pending", first)]
            checks = re.findall(r"dropped (\d+) of (\d+)", first)
            dropped, drafted = (sum(int(check[at]) for check in checks) for at in (0, 1))
            repeats = sum(line.startswith("  ") for line in again.splitlines())
            print(
                f"{first}== {manual.name}: {sum(added)} queries; {sum(count >= 5 for count in added)} of {len(added)} "
                f"documents gave 5 or more; {dropped} of {drafted} facts dropped; a second run added {repeats}\n",
                flush=True,
            )


if __name__ == "__main__":
    main()
