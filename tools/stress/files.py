"""The files that are imported."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

# Every file has this many hosts, all its own, so any other remainder in a total is a part of a file. It is prime, so
# that parts of several files are unlikely to add up to a whole one.
HOSTS = 503
# The store stages 20,000 records in a transaction. This makes two of those, and then a short one that commits.
LARGE = 80
HOSTS_BEFORE_LAST_TRANSACTION = 40_000 // LARGE


@cache
def _template(sightings_of_each_host: int, source: str) -> str:
    first = datetime.now(UTC) - timedelta(days=1)
    times = [f"{first + timedelta(minutes=n):%Y-%m-%dT%H:%M:%SZ}" for n in range(sightings_of_each_host)]
    rows = (f"h{host:03}.@.example,{time},{source},c2,lumma\n" for time in times for host in range(HOSTS))
    return "host,seenAt,source,feedType,family\n" + "".join(rows)


@dataclass(frozen=True)
class File:
    # Each file has a feed of its own, because a killed import keeps its feed's lease for ten seconds.
    feed: str
    sightings_of_each_host: int = 1
    source: str = "threatFeed"

    @property
    def sightings(self) -> int:
        return HOSTS * self.sightings_of_each_host

    def host(self, number: int) -> str:
        return f"h{number:03}.{self.feed}.example"

    def path(self, folder: Path) -> Path:
        return folder / f"{self.feed}.csv"

    def import_command(self, folder: Path) -> list[str]:
        """Writes the file, and gives the arguments that import it."""
        self.path(folder).write_text(_template(self.sightings_of_each_host, self.source).replace("@", self.feed))
        return ["import", str(self.path(folder)), "--feed", self.feed, "--strict", "--json"]
