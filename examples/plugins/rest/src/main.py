"""A source that pages through a REST API, oldest item first, and then polls it for more."""

import json
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from typing import Any

import logchute
from logchute import Option

# Less than the 15 seconds that Logchute waits for a read that it has cancelled.
REQUEST_SECONDS = 10


class Rest(logchute.Source):
    spec = logchute.Spec(
        name="rest",
        summary="Pages through a REST API that lists the items after a given one.",
        options=[
            Option("url", "The list's address. It may have a query.", required=True),
            Option("token", "Sent as a bearer token.", secret=True),
            Option("items", "The reply's key that holds the list, unless the reply is the list.", default="data"),
            Option("id", "The key that names an item. It becomes the record's key.", default="id"),
            Option("after_param", "The parameter that takes the last id seen.", default="after"),
            Option("limit_param", "The parameter that takes page_size.", default="limit"),
            Option("page_size", "How many items to ask for.", "int", default=100),
            Option("poll_every", "How long to wait after an empty page.", "duration", default="10s"),
        ],
    )

    def __init__(self, config: logchute.Config) -> None:
        super().__init__(config)
        try:
            self.url = urllib.parse.urlsplit(config["url"])
        except ValueError as error:
            raise logchute.OptionError("url", str(error)) from error
        if self.url.scheme not in ("http", "https") or not self.url.hostname or self.url.username:
            raise logchute.OptionError("url", "write it like https://api.example.com/v1/tickets, with no user")
        if config["page_size"] < 1:
            raise logchute.OptionError("page_size", "it must be at least 1")

    def splits(self) -> list[logchute.Split]:
        # The position outlasts a change of host or query, but is not taken for that of another list.
        return [logchute.Split(self.url.path or "/", endless=True)]

    def read(self, task: logchute.SourceTask) -> Iterator[logchute.SourceBatch]:
        after = json.loads(task.position)["after"] if task.position else None
        while not task.cancelled.is_set():
            items = self.fetch(task, after)
            ids = [self.id_of(item) for item in items]
            if after in ids:
                raise logchute.PermanentError(f"the page after item {after} holds it again; check after_param")
            if items:
                after = ids[-1]
                records = [
                    logchute.Record(json.dumps(item, separators=(",", ":")).encode(), key=name.encode())
                    for name, item in zip(ids, items, strict=True)
                ]
                yield logchute.SourceBatch(records, position=json.dumps({"v": 1, "after": after}).encode())
            elif task.once:
                return
            else:
                task.cancelled.wait(self.config["poll_every"].total_seconds())

    def id_of(self, item: Any) -> str:
        name = item.get(self.config["id"]) if isinstance(item, dict) else None
        if name is None:
            raise logchute.PermanentError(f"an item has no {self.config['id']!r}; set id to the key that names one")
        return str(name)

    def fetch(self, task: logchute.SourceTask, after: str | None) -> list[Any]:
        """Returns a page. Logchute tries again, with backoff, after any exception but a PermanentError."""
        query = [*urllib.parse.parse_qsl(self.url.query), (self.config["limit_param"], self.config["page_size"])]
        if after is not None:
            query.append((self.config["after_param"], after))
        request = urllib.request.Request(self.url._replace(query=urllib.parse.urlencode(query)).geturl())
        if token := self.config.get("token"):
            request.add_unredirected_header("Authorization", f"Bearer {token}")
        while not task.cancelled.is_set():
            try:
                with urllib.request.urlopen(request, timeout=REQUEST_SECONDS) as response:
                    return self.items_of(json.load(response))
            except urllib.error.HTTPError as error:
                pause = error.headers.get("Retry-After", "")
                if error.code in (400, 401, 403, 404):
                    raise logchute.PermanentError(f"the API answered {error.code}; check url and token") from error
                if error.code != 429 or not pause.isdecimal():
                    raise
                task.log.info("the API asks for a pause of %s s", pause)
                task.cancelled.wait(int(pause))
        return []

    def items_of(self, reply: Any) -> list[Any]:
        items = reply.get(self.config["items"]) if isinstance(reply, dict) else reply
        if not isinstance(items, list):
            raise logchute.PermanentError(f"the reply has no list under {self.config['items']!r}; set items")
        return items


if __name__ == "__main__":
    logchute.serve(Rest)
