"""A receiver of alerts and heartbeats, on loopback."""

import json
from contextlib import contextmanager

from puller.demo.server import Answer, Handler, serve


class Receiver:
    """It answers with `status`, unless `answer(body)` returns an `Answer` for a post."""

    def __init__(self):
        self.url = None
        self.status = 200
        self.answer = lambda body: None
        self.posts = []  # those that it accepted
        self.attempts = 0
        self.gets = []

    def heard(self):
        return [(post["state"], post["alarm"]["kind"]) for post in self.posts]

    def believes_open(self):
        latest = {post["alarm"]["id"]: post["state"] for post in self.posts}
        return {id for id, state in latest.items() if state == "raised"}

    @contextmanager
    def serving(self):
        receiver = self

        class Hook(Handler):
            def do_GET(self):
                receiver.gets.append((self.path, {name.lower() for name in self.headers}))
                self.send(Answer(receiver.status))

            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                receiver.attempts += 1
                answer = receiver.answer(body) or Answer(receiver.status)
                if answer.status == 200:
                    receiver.posts.append(body)
                self.send(answer)

        with serve(None, handler=Hook) as url:
            self.url = f"{url}/T0PSECRET"
            yield self
