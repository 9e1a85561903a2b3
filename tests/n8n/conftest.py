import os

import pytest

from testkit.real_n8n import RealN8n

MODE = os.environ.get("N8N_MODE", "plain")  # read before the session clears the N8N_ variables


@pytest.fixture(scope="session")
def n8n_mode():
    """How the real n8n runs: "plain", "queue" or "sqlite". scripts/test-n8n chooses."""
    return MODE


@pytest.fixture(scope="session")
def real_n8n(n8n_mode):
    """One n8n with default settings, shared by the tests marked `n8n`."""
    with RealN8n(mode=n8n_mode) as n8n:
        yield n8n
