"""Time import_queries and export_queries on a large file, in a scratch home: python -m bench.importing [ROWS]"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CREATE_NAMESPACE = "from tenants.models import Namespace; Namespace.objects.create(slug='bench', name='Bench')"


def manage(home: str, *arguments: str) -> str:
    """Run a command, and give its time and peak memory."""
    environment = {name: value for name, value in os.environ.items() if name != "DATABASE_URL"}
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "manage.py", *arguments], env=environment | {"PLANARA_HOME": home}, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{arguments[0]} failed")
    return f"{time.perf_counter() - started:5.1f} s  {usage.ru_maxrss / 1024:5.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=100_000)
    parser.add_argument("--formats", nargs="*", default=["csv", "xlsx", "jsonl", "yaml"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        Path(home).chmod(0o755)
        source = Path(home, "new.csv")
        rows = (f'How do I refit cover {n}?,"tighten to {n} Nm\ngasket | seal"\n' for n in range(options.rows))
        source.write_text("query,expected_facts\n" + "".join(rows))
        try:
            manage(home, "shell", "-c", CREATE_NAMESPACE)
            print("import new csv      ", manage(home, "import_queries", "--namespace=bench", str(source)), flush=True)
            for extension in options.formats:
                file = f"{home}/exported.{extension}"
                print(f"export {extension:13}", manage(home, "export_queries", "--namespace=bench", file), flush=True)
                print(f"import again {extension:7}", manage(home, "import_queries", "--namespace=bench", file))
        finally:
            manage(home, "database", "stop")


if __name__ == "__main__":
    main()
