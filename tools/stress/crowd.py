"""Holds many idle or slow connections open, and times lookups meanwhile."""

import re
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from traceback import extract_tb

from product import NETWORK_ERRORS, Breach, Client, Product, Server, require

LOOKUP_DEADLINE_SECONDS = 2
# Of each kind that holds a buffer, within one key's share of the default `buffer_mb`.
MOST_BUFFER_HOLDERS = 50


class Crowd:
    def __init__(self, product: Product, server: Server, key: str, listed_host: str) -> None:
        self._server, self._key, self._host = server, key, listed_host
        self._lookup = f"/v1/domainintelligence/{listed_host}"
        self._crowd_key = product.create_key("crowd")
        self._latencies: list[float] = []
        self._held = self._memory_before = self._memory_during = 0

    def run(self, connections: int, seconds: float) -> None:
        start = time.monotonic()
        try:
            self._hold(connections, seconds)
        except NETWORK_ERRORS as error:
            step = next(frame.line for frame in reversed(extract_tb(error.__traceback__)) if frame.filename == __file__)
            drops = re.findall(r"^hostintel_connections_dropped.*", self._metrics(), re.MULTILINE)
            raise Breach(f"{error!r} after {time.monotonic() - start:.0f} s, at `{step}`; {drops}") from error

    def _hold(self, connections: int, seconds: float) -> None:
        self._wait_for_key()
        self._memory_before = self._server.memory_mib()
        with ExitStack() as sockets, closing(Client(self._server.port, LOOKUP_DEADLINE_SECONDS)) as regular:
            tricklers = self._gather(connections, sockets)
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                for trickler in tricklers:
                    trickler.send(b"a")
                pause = time.monotonic() + 1
                while time.monotonic() < pause:
                    self._time_lookup(regular)
                    with closing(Client(self._server.port, LOOKUP_DEADLINE_SECONDS)) as newcomer:
                        self._time_lookup(newcomer)
                    time.sleep(0.005)
                self._memory_during = max(self._memory_during, self._server.memory_mib())
            dropped = self._metric("connections_dropped_total")
            still_open = self._metric("connections_open")
            require(not dropped and still_open > connections, f"{still_open} connections are open, {dropped} dropped")
            self._held = connections
        self._server.require_healthy()

    def _wait_for_key(self) -> None:
        deadline = time.monotonic() + 15
        with closing(Client(self._server.port)) as client:
            while client.get("/v1/key", self._crowd_key).status != 200:
                require(time.monotonic() < deadline, "the server did not learn of a new key")
                time.sleep(0.05)

    def _gather(self, connections: int, sockets: ExitStack) -> list[socket.socket]:
        """Opens the connections, and returns those that are to send their heads a byte at a time."""

        def connect(count: int, opening: str) -> list[socket.socket]:
            opened = [sockets.enter_context(socket.socket()) for _ in range(count)]
            for connection in opened:
                connection.settimeout(10)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
                connection.connect(("127.0.0.1", self._server.port))
                connection.sendall(opening.encode())
            return opened

        head = f"HTTP/1.1\r\nHost: stress.example\r\nX-API-Key: {self._crowd_key}\r\n"
        holders = min(connections // 10, MOST_BUFFER_HOLDERS)
        third = (connections - 2 * holders) // 3
        connect(holders, f"GET /v1/export/domainintelligence?format=ndjson {head}\r\n")  # Never read.
        connect(holders, f"POST /v1/match/domainintelligence {head}Content-Length: 500000\r\n\r\na.example\n")
        connect(third, f"GET {self._lookup} {head}\r\n")  # Idle after one request.
        connect(third, "")
        return connect(connections - 2 * holders - 2 * third, f"GET {self._lookup} HTTP/1.1\r\nX-Slow: ")

    def _time_lookup(self, client: Client) -> None:
        start = time.monotonic()
        answer = client.get(self._lookup, self._key)
        self._latencies.append(time.monotonic() - start)
        require(answer.status == 200 and answer.json()["row"]["host"] == self._host, f"a lookup got {answer}")

    def _metrics(self) -> str:
        with closing(Client(self._server.metrics_port)) as client:
            return client.get("/metrics").text

    def _metric(self, name: str) -> int:
        text = self._metrics()
        return sum(int(float(value)) for value in re.findall(rf"^hostintel_{name}\b\S* (\S+)$", text, re.MULTILINE))

    def figures(self) -> Iterator[tuple[str, object]]:
        millis = sorted(1000 * latency for latency in self._latencies)
        median, tail = millis[len(millis) // 2], millis[len(millis) * 99 // 100]
        yield "idle or slow connections", self._held
        yield (
            "  lookups meanwhile",
            f"{len(millis)}: median {median:.1f} ms, p99 {tail:.1f} ms, most {millis[-1]:.0f} ms",
        )
        yield "  resident memory", f"{self._memory_before} MiB before, {self._memory_during} MiB at most"
