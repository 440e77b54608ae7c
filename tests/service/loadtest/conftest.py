import asyncio
import threading

import pytest

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"


class Mock:
    """A loopback server. `await answer(number)` gives bytes to send, None for a 200, or b"" to hang up."""

    def __init__(self, answer):
        self.answer = answer
        self.heads, self.bodies, self.connections = [], [], 0
        self._listening = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._run()])
        self._thread.start()
        self._listening.wait()

    async def _run(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        self.server = await asyncio.start_server(self._handle, "127.0.0.1", 0, backlog=512)
        self.url = f"http://127.0.0.1:{self.server.sockets[0].getsockname()[1]}"
        self._listening.set()
        await self._stop.wait()
        self.server.close()

    async def _handle(self, reader, writer):
        self.connections += 1
        try:
            while True:
                head = (await reader.readuntil(b"\r\n\r\n")).decode()
                body = await reader.readexactly(int(head.partition("Content-Length: ")[2].strip() or 0))
                self.heads.append(head)
                self.bodies.append(body)
                reply = await self.answer(len(self.bodies) - 1) if self.answer else None
                if reply == b"":
                    return
                writer.write(reply or OK)
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            return
        finally:
            writer.transport.abort()

    def stop(self):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


@pytest.fixture
def mock():
    started = []

    def start(answer=None):
        started.append(Mock(answer))
        return started[-1]

    yield start
    for server in started:
        server.stop()
