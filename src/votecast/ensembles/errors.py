"""Errors that all the estimators share: scikit-learn's complaints, and pickles that are too new."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from votecast.base.errors import VotecastError


@contextmanager
def as_votecast_error() -> Iterator[None]:
    """Give scikit-learn's complaints about input the type of all others, in its own words."""
    try:
        with np.errstate(over="ignore"):  # what overflows float32 is refused later, by its place
            yield
    except (VotecastError, NotFittedError):
        raise
    except ValueError as error:
        raise VotecastError(str(error)) from error


def check_format(kind: str, state: dict[str, Any], known: int) -> None:
    if state.get("format") != known:
        raise VotecastError(
            f"This {kind} was saved in format {state.get('format')}, and this release "
            f"of votecast reads format {known}. Upgrade votecast to load it."
        )
