"""Kills imports and servers at random moments, while other writes go on and a client reads."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from files import HOSTS, LARGE, File
from ledger import TOTAL, Ledger
from probe import Phase, Probe
from product import NETWORK_ERRORS, PATIENCE_SECONDS, Breach, Client, Product, Server, require

# With fewer kills than this, chance alone may miss a phase.
KILLS_THAT_COVER_EVERY_PHASE = 100
LAST_TRANSACTION_SECONDS = 0.002
IMPORT_KILLS = {phase: f"import, {phase.name.lower()}" for phase in Phase}
SERVER_LOADING, SERVER_SERVING = "server, loading", "server, serving"


class Reader:
    """Reads the total from whichever server is up. It must be of whole files, and never fall."""

    def __init__(self, current_server: Callable[[], Server], key: str) -> None:
        self._current_server, self._key = current_server, key
        self.reads = self._total = 0
        self.stop = threading.Event()

    def run(self) -> None:
        while not self.stop.wait(0.01):
            server = self._current_server()
            if server.port and not server.is_ended:
                try:
                    self._follow(server)
                except NETWORK_ERRORS as error:
                    require(server.is_ended, f"a read from a live server failed: {error!r}")

    def _follow(self, server: Server) -> None:
        with closing(Client(server.port)) as client:
            while not self.stop.wait(0.01) and not server.is_ended:
                was_ready = server.ready.is_set()
                answer = client.get(TOTAL, self._key)
                if answer.status == 503 and not was_ready:
                    continue
                require(answer.status == 200, f"a read got {answer.status}: {answer.text}")
                total = answer.json()["pagination"]["total_rows"]
                require(total % HOSTS == 0, f"a part of a file is visible: {total} hosts, in files of {HOSTS}")
                require(total >= self._total, f"what was visible is gone: {total} hosts after {self._total}")
                self._total = total
                self.reads += 1


class Kills:
    def __init__(self, product: Product, probe: Probe, seed: int) -> None:
        self._product, self._probe, self._seed = product, probe, seed
        self.ledger = Ledger(product)
        self.servers = [Server(product)]
        self._reader = Reader(lambda: self.server, self.ledger.key)
        self._landed: Counter[str] = Counter()
        self._landed_in_transaction: Counter[str] = Counter()
        self._left_staged: list[File] = []
        self._audits = 0
        # How long each phase took when last seen whole. Kills are spread over that time.
        self._phase_seconds = dict.fromkeys(Phase, 0.0)

    @property
    def server(self) -> Server:
        return self.servers[-1]

    def run(self, kills: int) -> None:
        self.server.wait_until_ready()
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(self._reader.run)
            try:
                self._import_and_kill(File("unharmed", LARGE), aim=None, share=0)
                number = 0
                while self._landed.total() < kills and not reading.done():
                    self._round(number)
                    number += 1
                    if number % 25 == 0:
                        print(f"{self._landed.total()} of {kills} kills", file=sys.stderr)
                    require(number < 20 + 4 * kills, "imports keep ending before they can be killed")
                self._audit_when_caught_up()
            finally:
                self._reader.stop.set()
                reading.result()
        if kills >= KILLS_THAT_COVER_EVERY_PHASE:
            for kind in (*IMPORT_KILLS.values(), SERVER_LOADING, SERVER_SERVING):
                require(self._landed[kind] > 0, f"the run proves too little: no kill fell on: {kind}")
            in_commit = self._landed_in_transaction[IMPORT_KILLS[Phase.COMMITTING]]
            require(in_commit > 0, "the run proves too little: no kill fell inside an import's last transaction")

    def _round(self, number: int) -> None:
        # A generator for each round, so that a kill that misses does not change what later rounds choose.
        chance = random.Random(f"{self._seed} {number}")
        victim = chance.choices(["import", "both", "server", "starting server"], [72, 6, 14, 8])[0]
        aim, share = chance.choices(list(Phase), [2, 3, 4, 1])[0], chance.random()
        before = self.server
        with self._other_writes(number, chance):
            if victim in ("import", "both"):
                self._import_and_kill(File(f"large{number}", LARGE), aim, share, with_server=victim == "both")
            elif victim == "server":
                time.sleep(share * self._import_seconds())
                self._kill_server()
            else:
                before.end(signal.SIGTERM)
                self.servers.append(Server(self._product))
                time.sleep(share * before.load_seconds)
                self._kill_server()
        if before.is_ended:
            # No write is under way now, so its very first answers must hold them all.
            self.servers.append(Server(self._product))
            self.server.wait_until_ready()
            self._audit()
        self.server.require_healthy()

    def _import_seconds(self) -> float:
        return sum(self._phase_seconds.values())

    @contextmanager
    def _other_writes(self, number: int, chance: random.Random) -> Iterator[None]:
        def after(delay: float, write: Callable[[], None]) -> None:
            time.sleep(delay)
            write()

        writes: list[Callable[[], None]] = [
            lambda: self.ledger.change_keys(number),
            lambda: self.ledger.review(number),
            lambda: self.ledger.import_file(File(f"small{number}")),
        ]
        with ThreadPoolExecutor(len(writes)) as pool:
            started = [pool.submit(after, chance.random() * self._import_seconds(), write) for write in writes]
            yield
            for write in started:
                write.result()

    def _kill_server(self) -> None:
        self.server.end(signal.SIGKILL)
        self._landed[SERVER_SERVING if self.server.ready.is_set() else SERVER_LOADING] += 1

    def _import_and_kill(self, file: File, aim: Phase | None, share: float, with_server: bool = False) -> None:
        child = self._product.start(*file.import_command(self._product.folder), db=self._probe.location_for(file))
        self._await_moment(child, file, aim, share)

        # Frozen first, to see whether it dies inside a transaction. It never runs again.
        was_writing = False
        if child.poll() is None:
            child.send_signal(signal.SIGSTOP)
            if child.returncode is None:
                os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                was_writing = self._probe.is_writing(file, child.pid)
            child.kill()
        if with_server:
            self._kill_server()
        output, errors = child.communicate()
        file.path(self._product.folder).unlink()
        require(child.returncode in (0, -signal.SIGKILL), f"the import of {file.feed} failed: {errors}")

        if output.endswith("\n"):
            self.ledger.acknowledge_import(file, output)
        else:
            self.ledger.in_doubt.append(file)
        # One moment is one kill, even with two victims.
        if child.returncode != 0 and not with_server:
            phase = self._probe.phase(file)
            self._landed[IMPORT_KILLS[phase]] += 1
            self._landed_in_transaction[IMPORT_KILLS[phase]] += was_writing
            if phase == Phase.STAGING:
                self._left_staged.append(file)

    def _await_moment(self, child: subprocess.Popen[str], file: File, aim: Phase | None, share: float) -> None:
        """Returns when the import has spent `share` of the usual time in the phase `aim`, or is past it."""
        phase, since = Phase.READING, time.monotonic()
        while child.poll() is None and (aim is None or phase <= aim):
            spent = time.monotonic() - since
            require(spent < PATIENCE_SECONDS, f"the import of {file.feed} hangs")
            if phase == aim == Phase.COMMITTING:
                # The last transaction is too short to hit by chance, so wait for it to open.
                while child.poll() is None and not self._probe.is_writing(file, child.pid):
                    require(time.monotonic() - since < PATIENCE_SECONDS, f"the import of {file.feed} hangs")
                    time.sleep(0.0001)
                time.sleep(share * LAST_TRANSACTION_SECONDS)
                return
            if phase == aim and spent >= share * self._phase_seconds[phase]:
                return
            time.sleep(0.005 if phase == Phase.READING else 0.001)
            if (now_in := self._probe.phase(file)) != phase:
                self._phase_seconds[phase] = time.monotonic() - since
                phase, since = now_in, time.monotonic()

    def _audit(self) -> None:
        self.ledger.audit(self.server)
        self._audits += 1

    def _audit_when_caught_up(self) -> None:
        deadline = time.monotonic() + 15
        while True:
            try:
                return self._audit()
            except Breach:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def finish(self) -> None:
        """Imports again some files that were killed half-staged, and checks all that the run left behind."""
        for file in self._left_staged[:3]:
            self.ledger.import_file(file)
        self._audit_when_caught_up()
        self.server.end(signal.SIGTERM)
        stored = {entry["feed"]: entry["added"] for entry in self._product.listing("imports")}
        for file in (*self.ledger.imported, *self.ledger.in_doubt):
            allowed = (file.sightings, None) if file in self.ledger.in_doubt else (file.sightings,)
            require(
                stored.get(file.feed) in allowed, f"the store lists {stored.get(file.feed)} sightings of {file.feed}"
            )
        self._product.run("check")

    def figures(self) -> Iterator[tuple[str, object]]:
        yield "kills", self._landed.total()
        for kind, count in ((kind, self._landed[kind]) for kind in IMPORT_KILLS.values()):
            yield f"  {kind}", f"{count} ({self._landed_in_transaction[kind]} inside a write transaction)"
        for kind in (SERVER_LOADING, SERVER_SERVING):
            yield f"  {kind}", self._landed[kind]
        yield "acknowledged writes", self.ledger.writes
        yield "acknowledged sightings", sum(file.sightings for file in self.ledger.imported)
        yield "audits of all writes", self._audits
        yield "reads meanwhile", self._reader.reads
        yield "peak resident memory", f"{max(server.peak_memory_mib for server in self.servers)} MiB"
