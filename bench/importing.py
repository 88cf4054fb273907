"""Time and peak memory of importing and exporting many queries."""

import argparse

from bench.installation import scratch_installation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=100_000)
    parser.add_argument("--formats", nargs="*", default=["csv", "xlsx", "jsonl", "yaml"])
    options = parser.parse_args()
    with scratch_installation() as installation:
        installation.configure(["bench"], [{"query": "First?"}], url="https://assistant.example/")

        def step(name: str, command: str, file: str) -> None:
            took = installation.measure(command, "--namespace=bench", str(installation.home / file))
            print(f"{name:20} {took.seconds:5.1f} s  {took.megabytes:5.0f} MB", flush=True)

        rows = (f'How do I refit cover {n}?,"tighten to {n} Nm\ngasket | seal"\n' for n in range(options.rows))
        (installation.home / "new.csv").write_text("query,expected_facts\n" + "".join(rows))
        step("import new csv", "import_queries", "new.csv")
        for extension in options.formats:
            step(f"export {extension}", "export_queries", f"exported.{extension}")
            step(f"import again {extension}", "import_queries", f"exported.{extension}")


if __name__ == "__main__":
    main()
