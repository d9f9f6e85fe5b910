"""Puts `tanjit` and `np` in the scope of the docstrings' examples."""

import numpy as np
import pytest

import tanjit


@pytest.fixture(autouse=True)
def _tanjit_in_doctests(doctest_namespace):
    doctest_namespace.update(tanjit=tanjit, np=np)
