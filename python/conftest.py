"""Puts `tanjit` in the scope of the docstrings' examples."""

import pytest

import tanjit


@pytest.fixture(autouse=True)
def _tanjit_in_doctests(doctest_namespace):
    doctest_namespace["tanjit"] = tanjit
