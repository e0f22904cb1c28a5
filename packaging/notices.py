#!/usr/bin/env python3
"""Prints the licence notices of all that is compiled into hostintel for this machine."""

import json
import re
import subprocess
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
NOTICE_FILE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)(?!.*\.(rs|py|sh)$)", re.IGNORECASE)
RULE = "=" * 79
# What no crate's own licence covers.
PREFACE = """\
Third-party code and data in hostintel

The Rust standard library: MIT OR Apache-2.0, https://github.com/rust-lang/rust
SQLite: public domain, https://sqlite.org/copyright.html
The Public Suffix List, in the crate psl and in the guard's rules: MPL-2.0. Its source is at https://publicsuffix.org/list/
Swagger UI: Apache-2.0, https://github.com/swagger-api/swagger-ui
"""

Crate = dict[str, Any]


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, text=True)


def linked(crates: list[Crate]) -> list[Crate]:
    # The metadata alone would add the features and crates that only tests use.
    tree = cargo("tree", "--package=hostintel", "--edges=normal,no-proc-macro", "--prefix=none")
    names = {tuple(line.split()[:2]) for line in tree.splitlines()}
    return [crate for crate in crates if crate["source"] and (crate["name"], f"v{crate['version']}") in names]


def notices_of(crate: Crate) -> Iterator[tuple[str, str]]:
    """At any depth, since a crate may bundle a C library with a licence of its own."""
    folder = Path(crate["manifest_path"]).parent
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.is_file() and any(NOTICE_FILE.match(part) for part in name.parts):
            yield f"{crate['name']} {crate['version']}: {name}", path.read_text("utf-8", errors="replace")


def swagger_ui_notices(crates: list[Crate]) -> Iterator[tuple[str, str]]:
    """Its crate is only a build dependency, but the page that it holds is embedded."""
    (crate,) = (crate for crate in crates if crate["name"] == "utoipa-swagger-ui-vendored")
    (archive,) = Path(crate["manifest_path"]).parent.rglob("*.zip")
    with zipfile.ZipFile(archive) as release:
        for name in release.namelist():
            if name.partition("/")[2] in ("LICENSE", "NOTICE", "dist/swagger-ui-bundle.js.LICENSE.txt"):
                yield name, release.read(name).decode()


def main() -> None:
    host = subprocess.check_output(["rustc", "--print=host-tuple"], text=True).strip()
    crates = json.loads(cargo("metadata", "--format-version=1", f"--filter-platform={host}"))["packages"]
    notices = list(swagger_ui_notices(crates))
    print(PREFACE)
    for crate in linked(crates):
        print(f"{crate['name']} {crate['version']}: {crate['license']}, {crate['repository'] or 'from crates.io'}")
        own = list(notices_of(crate))
        if not own:
            print(f"  It comes with no licence file. Its authors: {', '.join(crate['authors']) or 'not named'}")
        notices += own

    files_by_text: dict[str, list[str]] = {}
    for name, text in notices:
        files_by_text.setdefault(text.strip(), []).append(name)
    for text, names in files_by_text.items():
        print("", RULE, *names, RULE, text, sep="\n")


if __name__ == "__main__":
    main()
