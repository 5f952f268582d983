"""The loop in docs/exports.md that sends rotated profiles to a store, against a mock of one."""

import http.server
import os
import re
import threading
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from export_readers import read_pprof
from profiles import MS, server, shop
from support import BUILD, ROOT, need, run


class Store(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.uploads.append((urlsplit(self.path), body))
        self.send_response(self.server.status)
        self.end_headers()


@pytest.fixture
def store():
    with http.server.HTTPServer(("127.0.0.1", 0), Store) as mock:
        mock.uploads, mock.status = [], 200
        thread = threading.Thread(target=mock.serve_forever, args=[0.01])
        thread.start()
        yield mock
        mock.shutdown()
        thread.join()


def upload(store):
    """Returns the profiles that are left."""
    need("curl", "jq")
    (loop,) = re.findall(r"^    for file in .*?^    done$", (ROOT / "docs/exports.md").read_text(),
                         re.MULTILINE | re.DOTALL)
    run("sh", "-c", loop, status=None,
        env=dict(os.environ, STORE=f"http://127.0.0.1:{store.server_port}", no_proxy="127.0.0.1",
                 PATH=f"{BUILD}:{os.environ['PATH']}"))
    return sorted(path.name for path in Path().glob("*.cgp"))


def test_finished_files_are_sent_until_the_store_takes_them(store):
    shop(started_us=1_700_000_000_500_000).write("app.0001.cgp")
    server(finished=0).write("app.0002.cgp")
    store.status = 503
    assert upload(store) == ["app.0001.cgp", "app.0002.cgp"]
    store.status = 200
    assert upload(store) == ["app.0002.cgp"]

    _, (url, body) = store.uploads
    assert url.path == "/ingest"
    assert dict(parse_qsl(url.query)) == {
        "format": "pprof", "name": f"app{{host={os.uname().nodename}}}", "from": "1700000000",
        "until": "1700000002"}
    Path("received").write_bytes(body)
    assert read_pprof("received")[0] == 1000 * MS
