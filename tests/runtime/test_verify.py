"""`ctensor-bench --verify` prints one digest, everywhere."""

import pytest
from helpers.running import TARGETS, threads

import ctensor as ct
from ctensor.bench import cli

# A change to the last bit of any result changes this. If that is intended, paste in what the command now prints.
DIGEST = "5bd6887fab33ad348d89dd4de7245f0e"


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("target", TARGETS)
def test_the_digest_is_pinned(target, count, capsys):
    with ct.use_target(target), threads(count):
        assert cli.main(["--verify"]) == 0
    assert capsys.readouterr().out == f"{DIGEST}  ctensor {ct.__version__}\n"
