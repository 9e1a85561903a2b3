"""The operating-system process of a real n8n: on loopback, with everything that calls home off."""

import contextlib
import os
import shutil
import signal
import subprocess
from pathlib import Path

from .ports import free_ports

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "n8n-puller"

SWITCHED_OFF = (
    "N8N_DIAGNOSTICS_ENABLED",
    "N8N_VERSION_NOTIFICATIONS_ENABLED",
    "N8N_TEMPLATES_ENABLED",
    "N8N_DYNAMIC_BANNERS_ENABLED",
    "N8N_LICENSE_AUTO_RENEW_ENABLED",
    "N8N_COMMUNITY_PACKAGES_ENABLED",
    "N8N_SECURE_COOKIE",
)
DISABLED_MODULES = {
    "1": "community-packages,chat-hub",
    "2": "mcp-registry,community-packages,instance-ai,agents,chat-hub",
}


class N8nProcess:
    """`arguments` are those of the `n8n` command. Processes can share a folder."""

    def __init__(self, release, folder, env, heap_mb, arguments=("start",)):
        program = CACHE / f"n8n-{release}/node_modules/n8n/bin/n8n"
        if not program.exists():
            raise RuntimeError(f"n8n {release} is not installed. Run: scripts/setup-n8n {release}")
        path = f"{CACHE / 'node/bin'}:{os.environ['PATH']}"
        heap = [f"--max-old-space-size={heap_mb}"] if heap_mb else []
        self.command = [shutil.which("node", path=path), *heap, program, *arguments]
        self.folder = folder
        self.child = None
        port, broker_port = free_ports(2)
        self._log = folder / f"n8n-{port}.log"
        self.url = f"http://127.0.0.1:{port}"
        self.env = {
            "PATH": path,
            "HOME": str(folder),
            "N8N_USER_FOLDER": str(folder),
            "N8N_LISTEN_ADDRESS": "127.0.0.1",
            "N8N_HOST": "127.0.0.1",
            "N8N_PORT": str(port),
            "N8N_RUNNERS_BROKER_PORT": str(broker_port),
            "N8N_DISABLED_MODULES": DISABLED_MODULES[release.partition(".")[0]],
            **dict.fromkeys(SWITCHED_OFF, "false"),
            **env,
        }

    @property
    def alive(self):
        return self.child is not None and self.child.poll() is None

    def spawn(self):
        with self._log.open("a") as log:
            self.child = subprocess.Popen(
                self.command,
                env=self.env,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self):
        """`kill -9`, for n8n and the task runner that it started."""
        if self.child:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()
            self.child = None

    @contextlib.contextmanager
    def frozen(self):
        """Stopped meanwhile, as on a machine that is suspended or swapping."""
        os.killpg(self.child.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.killpg(self.child.pid, signal.SIGCONT)

    def log(self):
        return self._log.read_text(errors="replace")
