"""Time and peak memory of importing and exporting many queries, and of refusing too many."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

import xlsxwriter

from bench.installation import MANAGE, Installation, scratch_installation

TOO_MANY_ROWS, TOO_MANY_BYTES = 200_001, 2**30


def write(path: Path, count: int, unit: str = "Nm") -> None:
    rows = ((f"How do I refit cover {n}?", f"tighten to {n} {unit}") for n in range(count))
    if path.suffix == ".xlsx":
        with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["query", "expected_facts"])
            for number, (query, fact) in enumerate(rows, 1):
                sheet.write_row(number, 0, [query, f"{fact}\ngasket | seal"])
        return
    objects = (json.dumps({"query": query, "expected_facts": [fact, ["gasket", "seal"]]}) for query, fact in rows)
    with path.open("w") as file:
        if path.suffix == ".csv":
            file.write("query,expected_facts\n")
            file.writelines(f'{query},"{fact}\ngasket | seal"\n' for query, fact in rows)
        elif path.suffix == ".yaml":
            file.writelines(
                f"- query: {one}\n  expected_facts:\n  - {fact}\n  - [gasket, seal]\n" for one, fact in rows
            )
        else:
            file.write("\n".join(objects) if path.suffix == ".jsonl" else f"[{','.join(objects)}]")


def refuse(installation: Installation, name: str, path: Path) -> None:
    command = [sys.executable, str(MANAGE), "import_queries", "--namespace=bench", str(path)]
    started = time.perf_counter()
    done = subprocess.run(command, env=installation.env, capture_output=True, text=True)
    if "over the limit" not in done.stderr:
        sys.exit(f"{path.name} was not refused: {done.stderr}")
    print(f"{name:26} {time.perf_counter() - started:5.1f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=100_000, help="0 for only the refusals")
    parser.add_argument("--formats", nargs="*", default=["csv", "xlsx", "json", "jsonl", "yaml"])
    options = parser.parse_args()
    with scratch_installation() as installation:
        installation.configure(["bench"], [{"query": "First?"}], url="https://assistant.example/")
        home = installation.home

        def step(name: str, command: str, file: str) -> None:
            took = installation.measure(command, "--namespace=bench", str(home / file))
            print(f"{name:26} {took.seconds:5.1f} s  {took.megabytes:5.0f} MB", flush=True)

        if options.rows:
            write(home / "new.csv", options.rows)
            step("import new csv", "import_queries", "new.csv")
            write(home / "new.csv", options.rows, "ft-lb")
            step("import changed csv", "import_queries", "new.csv")
            for extension in options.formats:
                step(f"export {extension}", "export_queries", f"exported.{extension}")
                step(f"import again {extension}", "import_queries", f"exported.{extension}")
        for extension in options.formats:
            write(path := home / f"long.{extension}", TOO_MANY_ROWS)
            refuse(installation, f"refuse too many rows {extension}", path)
        with (path := home / "large.csv").open("wb") as file:
            file.truncate(TOO_MANY_BYTES)
        refuse(installation, "refuse 1 GB", path)


if __name__ == "__main__":
    main()
