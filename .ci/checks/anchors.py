"""Lists the links to missing anchors and the invalid URLs of a static site, and compares them with a crawl's findings.

Usage: anchors.py FOLDER ORIGIN ACCESS_LOG REPORT
"""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit


class Page(HTMLParser):
    """The anchors and links of one HTML file."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        # Every page has these two.
        self.anchors = {"", "top"}
        self.links: set[str] = set()
        self.feed(file.read_text(errors="replace"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and (name == "id" or (tag, name) == ("a", "name")):
                self.anchors.add(value)
            elif value and name == "href" and tag in ("a", "area", "link"):
                self.links.add(value.strip())


def main(folder: str, origin: str, log: str, report: str) -> None:
    paths = {urlsplit(target).path for target in Path(log).read_text().split()}
    files = {path: Path(folder + unquote(path) + ("index.html" if path.endswith("/") else "")) for path in paths}
    pages = {origin + path: Page(file) for path, file in files.items() if file.suffix == ".html" and file.is_file()}
    expected = set()
    for url, page in pages.items():
        for link in page.links:
            target, _, fragment = urljoin(url, link).partition("#")
            if set(urlsplit(target).netloc) & set("<> "):
                expected.add(("malformed-link", link))
            elif target in pages and not {fragment, unquote(fragment)} & pages[target].anchors:
                expected.add(("broken-fragment", unquote(f"{target}#{fragment}")))
    found = {
        (finding["rule"], unquote(finding["subject"]))
        for finding in json.loads(Path(report).read_text())["findings"]
        if finding["rule"] in ("malformed-link", "broken-fragment")
    }
    assert found == expected, f"missed: {expected - found}; wrongly reported: {found - expected}"
    print(f"{len(found)} missing anchors and invalid URLs in {len(pages)} pages, as expected")


main(*sys.argv[1:])
