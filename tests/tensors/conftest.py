import pytest


@pytest.fixture(autouse=True)
def both_routes(route):
    """Every test here runs both ways."""
