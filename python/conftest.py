"""What every test and every docstring's example can count on."""

from pathlib import Path

import numpy as np
import pytest

import tanjit


@pytest.fixture(autouse=True)
def _tanjit_in_doctests(doctest_namespace):
    doctest_namespace.update(tanjit=tanjit, np=np)


@pytest.fixture(autouse=True)
def _tanjit_in_child_processes(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(tanjit.__file__).parents[1]))
