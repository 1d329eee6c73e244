"""Open every page of the built manual in Chromium, at a phone's width, and try its search.

Usage: python .ci/check_site.py build/site
"""

import contextlib
import functools
import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PROBE = Path(__file__).with_suffix(".js")
PATIENCE = 600
reports: queue.Queue[list[str]] = queue.Queue()


class Handler(SimpleHTTPRequestHandler):
    """Serves the site, and beside it a page that inspects the others and posts what it finds."""

    def do_GET(self) -> None:
        if self.path != "/probe":
            return super().do_GET()
        names = json.dumps(pages(Path(self.directory)))
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        self.wfile.write(f"<body><script>{PROBE.read_text()}\ncheck({names})</script>".encode())

    def do_POST(self) -> None:
        faults = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(204)
        self.end_headers()
        reports.put(faults)

    def log_message(self, *arguments: object) -> None:
        pass


def pages(site: Path) -> list[str]:
    return sorted(path.relative_to(site).as_posix() for path in site.rglob("*.html"))


@contextlib.contextmanager
def chromium(address: str):
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["chromium", *options, f"--user-data-dir={profile}", address]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, process_group=0) as browser:
            try:
                yield
            finally:
                os.killpg(browser.pid, signal.SIGKILL)


def main(site: Path) -> None:
    if not (site / "index.html").exists():
        sys.exit(f"{site} holds no site. Run mkdocs build first.")
    server = ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with chromium(f"http://127.0.0.1:{server.server_port}/probe"):
        try:
            faults = reports.get(timeout=PATIENCE)
        except queue.Empty:
            faults = [f"Chromium gave no answer in {PATIENCE} s."]
    if faults:
        sys.exit("\n".join(faults))
    print(f"Chromium shows all {len(pages(site))} pages without a fault, and the search works.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
