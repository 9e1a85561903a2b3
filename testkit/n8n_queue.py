"""The queue of an n8n in queue mode: a throwaway Redis on loopback. `env` tells n8n where it is."""

import secrets
import shutil
import subprocess

from .ports import free_ports
from .waiting import until


class Queue:
    def __init__(self, folder):
        self._folder = folder
        self._port = str(*free_ports(1))
        self.env = {
            "EXECUTIONS_MODE": "queue",
            "QUEUE_BULL_REDIS_HOST": "127.0.0.1",
            "QUEUE_BULL_REDIS_PORT": self._port,
            "N8N_ENCRYPTION_KEY": secrets.token_hex(16),
        }

    def __enter__(self):
        if not shutil.which("redis-server"):
            raise RuntimeError("Redis is not installed. Run: scripts/setup-n8n 2.41.1-queue")
        self._server = subprocess.Popen(
            ["redis-server", "--bind", "127.0.0.1", "--port", self._port, "--save", ""],
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
        try:
            until(lambda: self._ask("PING") == "PONG")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._server.kill()
        self._server.wait()

    def jobs_in_progress(self):
        """Also those of a dead worker, until n8n gives up on them."""
        return int(self._ask("LLEN", "bull:jobs:active"))

    def _ask(self, *command):
        client = ["redis-cli", "-h", "127.0.0.1", "-p", self._port]
        return subprocess.run([*client, *command], capture_output=True, text=True).stdout.strip()
