"""Real HTTP servers on loopback, in a thread of their own."""

import asyncio
import socket
import threading

from aiohttp import web

# A port that is ours and never listens, for an address that is stored but should get nothing.
_deaf = socket.socket()
_deaf.bind(("127.0.0.1", 0))
DEAF_URL = f"http://127.0.0.1:{_deaf.getsockname()[1]}"


class Loopback:
    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        self.runners = []
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        for runner in self.runners:
            self._wait(runner.cleanup())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()

    def serve(self, handler, ssl_context=None):
        """Answer every method and path with `handler`."""
        return self._wait(self._start(handler, ssl_context))

    async def _start(self, handler, ssl_context):
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_route("*", "/{path:.*}", handler)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=ssl_context, backlog=1024).start()
        self.runners.append(runner)
        return f"{'https' if ssl_context else 'http'}://127.0.0.1:{runner.addresses[0][1]}"

    def _wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(timeout=30)
