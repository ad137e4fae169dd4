"""An API to try the plugin on: mock_api.py PORT FILE lists the file's lines as tickets, and limits its rate."""

import itertools
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit


class Tickets(BaseHTTPRequestHandler):
    requests = itertools.count(1)

    def do_GET(self) -> None:
        query = dict(parse_qsl(urlsplit(self.path).query))
        if self.headers["Authorization"] != "Bearer open-sesame":
            self.answer(401, {"error": "unauthorized"})
        elif next(self.requests) % 3 == 0:
            self.answer(429, {"error": "slow down"})
        else:
            subjects = Path(sys.argv[2]).read_text().split("\n")[:-1]
            tickets = [{"id": number, "subject": subject} for number, subject in enumerate(subjects, 1)]
            self.answer(200, {"data": tickets[int(query.get("after", 0)) :][: int(query.get("limit", 10))]})

    def answer(self, status: int, body: object) -> None:
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Tickets)
    print(f"http://127.0.0.1:{server.server_port}/tickets", flush=True)
    server.serve_forever()
