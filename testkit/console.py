"""The console on a free port of this process, and a client that reads its pages."""

import csv
import io
import re
import threading
from collections import defaultdict
from contextlib import contextmanager
from html.parser import HTMLParser
from itertools import combinations
from urllib.parse import parse_qs, urldefrag, urljoin, urlsplit

import requests

from puller.web.access import Gate
from puller.web.app import make_app
from puller.web.server import listen, make_server
from puller.web.store import Store

OPERATOR, VIEWER = "the-operators-token", "the-viewers-token"
FILTERS_OF_MANY_SCREENS = {"client", "source", "id", "period", "from", "to", "zone"}


class Page(HTMLParser):
    """`sections` holds the text under each id, with single spaces."""

    def __init__(self, html, url=""):
        super().__init__()
        self.html = html
        self.tags, self.attributes = set(), []
        self._id, self._texts = None, defaultdict(list)
        self.feed(html)
        self.sections = {id: " ".join(" ".join(t).split()) for id, t in self._texts.items()}
        self.text = " ".join(self.sections.values())
        targets = (value for name, value in self.attributes if name in ("href", "src"))
        self.links = list(dict.fromkeys(urldefrag(urljoin(url, each)).url for each in targets))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes
        self._id = dict(attributes).get("id", self._id)

    def handle_data(self, data):
        if self.lasttag != "style":
            self._texts[self._id].append(data)


class Console:
    def __init__(self, url, connections=None):
        self.url = url
        self.connections = connections  # to the database, if the console runs in this process

    def request(self, path, token=OPERATOR, method="GET", headers=None, **more):
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        url = path if "://" in path else self.url + path
        return requests.request(method, url, headers=headers, allow_redirects=False, **more)

    def page(self, path, token=OPERATOR, **more):
        reply = self.request(path, token, **more)
        assert reply.status_code == 200, reply.text
        return Page(reply.text, reply.url)

    def csv(self, path, token=OPERATOR, **more):
        reply = self.request(path, token, **more)
        assert reply.headers["Content-Type"].startswith("text/csv"), reply.text
        return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"), newline="")))


@contextmanager
def serving(dsn, base_path="", timeout=15, **gate):
    gate = Gate(OPERATOR, VIEWER, **gate)
    store = Store(lambda: dsn, timeout)
    listening = listen("127.0.0.1", 0)
    server = make_server(make_app(store, gate), listening, base_path)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield Console(
            f"http://127.0.0.1:{listening.getsockname()[1]}{base_path}", store.connections
        )
    finally:
        # Its loop ends once it has nothing left to watch.
        server.trigger.pull_trigger(lambda: server.asyncore.close_all(server._map))
        thread.join()
        server.task_dispatcher.shutdown()
        store.connections.close()


def crawl(console, token):
    """Follows every link that tries something new. Returns the replies by their URL."""
    replies, tried = {}, set()
    pending = [f"{console.url}/", f"{console.url}/search?q=34"]
    for url in pending:
        if (cases := _cases_of(url)) <= tried:
            continue
        tried |= cases
        # A reply that is kept would hold its connection, and the server allows a hundred.
        reply = replies[url] = console.request(url, token, headers={"Connection": "close"})
        if "html" in reply.headers["Content-Type"] and "_sort=" not in url:
            links = Page(reply.text, url).links
            pending += [link for link in links if urlsplit(link).port == urlsplit(url).port]
    return replies


def _cases_of(url):
    """What a URL tries: its path, with each set of up to three parameters, or each pair of more."""
    parts = urlsplit(url)
    path, query = re.sub(r"\d+", "", parts.path), parse_qs(parts.query)
    # A table's JSON and its sorts are tried once, whatever the filters.
    if of_table := query.get("json") or [name for name in query if name.endswith("_sort")]:
        return {(path, "json" in query, *of_table)}
    names = query.keys() - FILTERS_OF_MANY_SCREENS - {"csv"}
    names = sorted(names | {f"csv={table}" for table in query.get("csv", ())})
    pairs = {(path, "pair", *pair) for pair in combinations(names, 2)}
    return pairs if len(names) > 3 else pairs | {(path, *names)}
