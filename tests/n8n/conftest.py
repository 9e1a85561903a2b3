import pytest

from testkit.real_n8n import RealN8n


@pytest.fixture(scope="session")
def real_n8n():
    """One n8n with default settings, shared by the tests marked `n8n`."""
    with RealN8n() as n8n:
        yield n8n
