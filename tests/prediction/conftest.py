import pytest
from threadpoolctl import threadpool_limits

import shatterlab as sl


@pytest.fixture(autouse=True)
def one_thread():
    """Other tests have the other cores, and OpenMP's threads would spin while they wait."""
    import lightgbm  # noqa: F401, so that its OpenMP is there to be limited

    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def zoo(tmp_path_factory):
    return sl.make_zoo("digits", store=tmp_path_factory.mktemp("zoo"), count=800, width=[8, 16])


@pytest.fixture(scope="session")
def shuffled(tmp_path_factory):
    options = {"optimizer": "adam", "lr": (0.003, 0.03), "width": [8, 16], "shuffle_labels": True}
    return sl.make_zoo(
        "digits", store=tmp_path_factory.mktemp("noise"), count=300, seed=1, **options
    )
