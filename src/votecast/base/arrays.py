"""The array types in signatures, and the form in which kernels take arrays."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def read_only(values: Any) -> NDArray[Any]:
    """One kind of array for a kernel, which would compile again for a writable or strided one."""
    array = np.ascontiguousarray(values).view()
    array.flags.writeable = False
    return array
