"""A TCP relay on loopback that delays what it carries, and counts it."""

import asyncio
from contextlib import suppress

from streamproc.transport.loop import LoopThread


class Link:
    def __init__(self, port: int, delay: float = 0) -> None:
        """`delay` is in seconds, each way."""
        self._target, self._delay = port, delay
        self.sent = self.received = 0
        """Bytes to whoever connects, and from them."""
        self._thread = LoopThread("link", print)
        server = self._thread.loop.run_until_complete(asyncio.start_server(self._join, "127.0.0.1"))
        self.port: int = server.sockets[0].getsockname()[1]
        self._thread.start()

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._target)
            await asyncio.gather(
                self._carry(reader, far_writer, False), self._carry(far_reader, writer, True)
            )
        writer.close()

    async def _carry(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, is_sent: bool
    ) -> None:
        waiting: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        async def deliver() -> None:
            while (piece := await waiting.get())[1] and not writer.is_closing():
                await asyncio.sleep(piece[0] - loop.time())
                writer.write(piece[1])
            writer.close()

        delivering, data = asyncio.create_task(deliver()), b"."
        while data:
            data = await reader.read(1 << 20)
            self.sent, self.received = (
                self.sent + len(data) * is_sent,
                self.received + len(data) * (not is_sent),
            )
            waiting.put_nowait((loop.time() + self._delay, data))
        await delivering
