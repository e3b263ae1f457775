"""Arrays set aside in a temporary file, for data that do not fit in memory."""

import tempfile
import weakref
from collections.abc import Iterator

import numpy as np

from momentry.errors import DataError
from momentry.numeric.ndarrays import Array


class Shelf:
    """The file has no name, so that it goes with this object or this process, however that ends."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="momentry-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._parts: list[tuple[int | None, tuple[int, ...]]] = []

    def append(self, array: Array) -> None:
        """Of floats. One that is all zeros takes no room."""
        start = self._file.seek(0, 2) if array.any() else None
        self._parts.append((start, array.shape))
        try:
            self._file.write(b"" if start is None else np.ascontiguousarray(array).data)
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"the groups could not be set aside in {tempfile.gettempdir()}: {error}. Set "
                "TMPDIR to a folder with room for the columns that are read"
            ) from None

    def __iter__(self) -> Iterator[Array]:
        """Each is mapped, so that only the parts that are used are read."""
        for start, shape in self._parts:
            zeros = np.broadcast_to(0.0, shape)
            yield zeros if start is None else np.memmap(self._file, float, "r", start, shape)
