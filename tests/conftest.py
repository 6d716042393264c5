"""Fixtures that every test file can use, and the option that takes a sample of the tests."""

import random

import numpy as np
import pytest

import ctensor as ct
from ctensor._ops import cold

cold.import_all()  # some tests walk the registry
pytest.register_assert_rewrite("helpers")


def pytest_addoption(parser):
    parser.addoption("--sample", type=float, default=1, metavar="SHARE", help="run this share of the tests, as 0.1")
    parser.addoption("--sample-seed", default="0", metavar="SEED", help="which share that is")


def pytest_collection_modifyitems(config, items):
    """Whether a test is in the sample depends on its name and the seed alone."""
    if (share := config.getoption("sample")) < 1:
        seed = config.getoption("sample_seed")
        items[:] = [item for item in items if random.Random(seed + item.nodeid).random() < share]


@pytest.fixture(params=ct.available_targets())
def target(request):
    """Run the test once on each target that this CPU has."""
    with ct.use_target(request.param):
        yield request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def torch():
    """PyTorch, for the tests that compare with it. They skip where it is not installed."""
    module = pytest.importorskip("torch")
    module.set_num_threads(1)
    return module


@pytest.fixture(autouse=True)
def _quiet_numpy():
    """The references overflow and divide by zero on purpose."""
    with np.errstate(all="ignore"):
        yield
