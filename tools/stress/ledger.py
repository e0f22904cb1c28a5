"""Writes, a record of those that were acknowledged, and the comparison of a server with that record."""

import json
from contextlib import closing

from files import HOSTS, File
from product import Client, Product, Server, require

TOTAL = "/v1/domainintelligence?limit=1"
# Only diresearch shows OSINT, so denying these hosts leaves the total above alone.
REVIEWED = File("reviewed", source="OSINT")


class Ledger:
    def __init__(self, product: Product) -> None:
        self._product = product
        self.writes = 0
        self.imported: list[File] = []
        # Imports that were killed. Each may be there or not.
        self.in_doubt: list[File] = []
        self._live_keys: dict[str, str] = {}
        self._revoked_keys: dict[str, str] = {}
        self._reviews: dict[str, str] = {}
        self.key = product.create_key("auditor")
        product.run(*REVIEWED.import_command(product.folder))

    def import_file(self, file: File) -> None:
        output = self._product.run(*file.import_command(self._product.folder))
        file.path(self._product.folder).unlink()
        self.acknowledge_import(file, output)

    def acknowledge_import(self, file: File, output: str) -> None:
        added = json.loads(output)["added"]
        require(added == file.sightings, f"{file.feed} added {added} of its {file.sightings} sightings")
        if file in self.in_doubt:
            self.in_doubt.remove(file)
        self.imported.append(file)
        self.writes += 1

    def change_keys(self, number: int) -> None:
        if number % 3 == 2 and self._live_keys:
            name = next(iter(self._live_keys))
            self._product.run("keys", "revoke", name)
            self._revoked_keys[name] = self._live_keys.pop(name)
        else:
            self._live_keys[f"key{number}"] = self._product.create_key(f"key{number}")
        self.writes += 1

    def review(self, number: int) -> None:
        host = REVIEWED.host(number % 97)
        decision = "allow" if self._reviews.get(host) == "deny" else "deny"
        self._product.run("review", decision, host)
        self._reviews[host] = decision
        self.writes += 1

    def audit(self, server: Server) -> None:
        """Requires that the server shows every acknowledged write, and all or none of each killed import."""
        with closing(Client(server.port)) as client:
            for file in self.imported:
                require(self._is_shown(client, file), f"the acknowledged import of {file.feed} is lost")
            shown = len(self.imported) + sum(self._is_shown(client, file) for file in self.in_doubt)
            total = client.get(TOTAL, self.key).json()["pagination"]["total_rows"]
            require(total == shown * HOSTS, f"{shown} files of {HOSTS} hosts are shown, but {total} hosts")
            for name, key in self._live_keys.items():
                require(client.get("/v1/key", key).status == 200, f"the creation of {name} is lost")
            for name, key in self._revoked_keys.items():
                require(client.get("/v1/key", key).status == 401, f"the revocation of {name} is lost")
            for host, decision in self._reviews.items():
                answer = client.get(f"/v1/diresearch/{host}", self.key)
                status = "deny" if answer.status == 404 else answer.json()["row"]["reviewStatus"]
                require(status == decision, f"the review of {host} is lost: it is {status}, not {decision}")

    def _is_shown(self, client: Client, file: File) -> bool:
        # Hosts are written in order, so these two are in an import's first and last transactions.
        counts = [self._sightings(client, file.host(number)) for number in (0, HOSTS - 1)]
        whole = [file.sightings_of_each_host] * 2
        require(counts in ([0, 0], whole), f"a part of {file.feed} is shown: {counts} sightings, of {whole}")
        return counts == whole

    def _sightings(self, client: Client, host: str) -> int:
        answer = client.get(f"/v1/history/domainintelligence/{host}?limit=1", self.key)
        require(answer.status in (200, 404), f"the history of {host} is a {answer.status}: {answer.text}")
        return 0 if answer.status == 404 else int(answer.json()["pagination"]["total_rows"])
