"""Marks for what older releases of scikit-learn cannot do themselves."""

import pytest
import sklearn

_RELEASE = tuple(int(part) for part in sklearn.__version__.split(".")[:2])

polars_names = pytest.mark.skipif(_RELEASE < (1, 9), reason="scikit-learn cannot see Polars' names")
