"""Members whose answers are given in advance."""

import numpy as np


class Lookup:
    """Answers item k, whose only feature is k, with `answers[k]`, and records what it was asked."""

    def __init__(self, answers, classes):
        self.answers, self.classes_, self.calls = np.asarray(answers), np.asarray(classes), []

    def predict(self, X):
        self.calls.append(len(X))
        return self.answers[np.asarray(X)[:, 0].astype(int) % len(self.answers)]


def pool_from(matrix):
    """A member for each column of an items x members table of answers."""
    return [Lookup(column, np.unique(matrix)) for column in np.asarray(matrix).T]


def items(count):
    return np.arange(count)[:, np.newaxis]
