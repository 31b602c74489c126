"""The array type. On a GPU device it stands for a CuPy array."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
