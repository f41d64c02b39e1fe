import pytest

from tests.corpus.data import reseed


@pytest.fixture(autouse=True)
def _same_data_in_any_order():
    reseed()
