import pytest


@pytest.fixture(params=["plpy", "psycopg"])
def host(request):
    """The pull's contract holds inside Postgres, and outside it as an ordinary database owner."""
    return request.param
