"""The examples in the docstrings and the manual run."""

import doctest
import inspect

import pytest

import bsvd
from support import run_snippets


@pytest.mark.parametrize(
    "documented",
    [bsvd, bsvd.Status, bsvd.compat.svd, *filter(inspect.isfunction, vars(bsvd).values())],
    ids=lambda x: x.__name__,
)
def test_docstring(documented):
    example = doctest.DocTestParser().get_doctest(
        documented.__doc__, {}, documented.__name__, "", 0
    )
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted > 0
    assert failed == 0


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/pytorch.md", "docs/symmetric.md", "docs/sets.md"]
)
def test_snippets(page):
    run_snippets(page)
