"""Peak memory and time of a 500 MB manual, through the API and at the shell: python -m bench.large_upload"""

import random
import threading
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2
import psutil

from bench.installation import scratch_installation

PAGES = 500
PICTURE_SIDE = 1023


def write_manual(path: Path) -> None:
    """Each page has a heading, some lines, and a picture of 1 MB that does not compress."""
    draw, offsets = random.Random(0), []
    with path.open("wb") as file:

        def add(values: str, stream: bytes = b"") -> None:
            offsets.append(file.tell())
            rest = b"/Length %d>>stream\n%b\nendstream" % (len(stream), stream) if stream else b">>"
            file.write(b"%d 0 obj<<%b%b\nendobj\n" % (len(offsets), values.encode(), rest))

        file.write(b"%PDF-1.4\n")
        add("/Type/Catalog/Pages 2 0 R")
        add(f"/Type/Pages/Count {PAGES}/Kids[{' '.join(f'{6 + 3 * page} 0 R' for page in range(PAGES))}]")
        add("/Type/Font/Subtype/Type1/BaseFont/Helvetica")
        for page in range(PAGES):
            shape = f"/Width {PICTURE_SIDE}/Height {PICTURE_SIDE}/ColorSpace/DeviceGray/BitsPerComponent 8"
            add(f"/Subtype/Image{shape}", draw.randbytes(PICTURE_SIDE**2))
            names = ["".join(draw.choices("abcdefghiklmnoprstuv", k=6)) for _ in range(7)]
            lines = "".join(f"(Tighten the {name} bolt to {draw.randint(5, 90)} Nm, and lock it.)'" for name in names)
            text = f"BT /F 16 Tf 50 720 Td (The {names[0]} assembly) Tj /F 10 Tf 0 -10 Td 14 TL {lines} ET"
            add("", f"{text} 200 0 0 200 50 350 cm /I Do".encode())
            uses = f"/Resources<</Font<</F 3 0 R>>/XObject<</I {4 + 3 * page} 0 R>>>>"
            add(f"/Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]{uses}/Contents {5 + 3 * page} 0 R")
        start, size = file.tell(), len(offsets) + 1
        file.write(b"xref\n0 %d\n0000000000 65535 f \n" % size + b"".join(b"%010d 00000 n \n" % at for at in offsets))
        file.write(b"trailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % (size, start))


def watch(server: psutil.Process, peaks: dict[str, float], ended: threading.Event) -> None:
    while not ended.wait(0.1):
        for process in server.children(recursive=True):
            with suppress(psutil.Error, ValueError):
                command = process.cmdline()
                kind = command[command.index("-m") + 1].rpartition(".")[2]
                peaks[kind] = max(peaks[kind], process.memory_info().rss / 2**20)


def main() -> None:
    with scratch_installation() as installation:
        write_manual(manual := installation.home / "manual.pdf")
        (bulletin := installation.home / "bulletin.md").write_text("# Oil\nUse 10W-30.")
        keys = {slug: installation.key_for(slug) for slug in ("large", "small", "shell")}
        with installation.serving() as (address, server), httpx2.Client(base_url=address, timeout=300) as client:

            def call(slug: str, method: str, url: str, **options: Any) -> httpx2.Response:
                reply = client.request(method, url, headers={"Authorization": f"Bearer {keys[slug]}"}, **options)
                return reply.raise_for_status()

            def upload(slug: str, path: Path) -> str:
                with path.open("rb") as file:
                    return call(slug, "POST", "/api/v1/documents", files={"file": file}).headers["Location"]

            def wait(slug: str, url: str) -> str:
                while (state := call(slug, "GET", url).json())["state"] == "waiting":
                    time.sleep(0.5)
                return f"after {time.perf_counter() - started:.0f} s: {state['message']}"

            peaks: dict[str, float] = defaultdict(float)
            threading.Thread(target=watch, args=(server, peaks, ended := threading.Event()), daemon=True).start()
            started = time.perf_counter()
            large = upload("large", manual)
            print(f"{manual.stat().st_size / 2**20:.0f} MB accepted after {time.perf_counter() - started:.0f} s")
            print(f"Another namespace's small file, sent next, {wait('small', upload('small', bulletin))}")
            print(f"The large file, {wait('large', large)}")
            ended.set()
        print("Peak MB of one process:", {kind: round(peak) for kind, peak in peaks.items()})
        shell = installation.measure("ingest", "--namespace", "shell", str(manual))
        print(f"At the shell: {shell.seconds:.0f} s, {shell.megabytes:.0f} MB with its reader")


if __name__ == "__main__":
    main()
