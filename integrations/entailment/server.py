"""The one process that holds the entailment model, for all of a user's commands and workers on a machine.

It takes a JSON pair of texts on each connection to its Unix socket, and ends when it has been idle for a minute.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer

IDLE_S = 60
THREADS = min(os.cpu_count() or 1, 8)


def serve(folder: Path, address: Path) -> None:
    from integrations.entailment.network import Network  # Only this process needs the runtime.

    network = Network(folder)
    # Pairs are scored in order of arrival, so no run waits for the whole of another.
    cores = ThreadPoolExecutor(THREADS)

    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            if line := self.rfile.readline():
                self.wfile.write(json.dumps(cores.submit(network.score, *json.loads(line)).result()).encode())

    class Server(ThreadingUnixStreamServer):
        timeout, request_queue_size, is_idle = IDLE_S, 1024, False

        def handle_timeout(self) -> None:
            self.is_idle = True

    address.unlink(missing_ok=True)
    with Server(str(address), Handler) as server:
        # Whoever started this process waits for the end of its output.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        while not server.is_idle:
            server.handle_request()


if __name__ == "__main__":
    # Detach, because other processes use this server after its starter exits or gets Ctrl-C.
    if os.fork():
        os._exit(0)
    os.setsid()
    os.nice(5)  # pages, and the timing of answers, come first
    try:
        serve(*map(Path, sys.argv[1:]))
    except Exception as error:
        sys.exit(str(error))
