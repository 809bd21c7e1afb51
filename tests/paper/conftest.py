import pytest
from sklearn import datasets


@pytest.fixture(autouse=True)
def no_openml(monkeypatch):
    """No test reaches the real service; those that need it put in a mock of their own."""

    def refuse(**_):
        pytest.fail("OpenML was asked for data")

    monkeypatch.setattr(datasets, "fetch_openml", refuse)
