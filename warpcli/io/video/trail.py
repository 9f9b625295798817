"""What lets a video be read backwards, though it can be decoded only forwards."""

from collections import deque
from typing import Generic, TypeVar

MOST_BYTES = 128 << 20

Frame = TypeVar("Frame")


class Trail(Generic[Frame]):
    """The last frames that a reader passed on its way to an earlier one. They are likely to be asked for next."""

    def __init__(self) -> None:
        self._frames = deque[tuple[Frame, int]]()  # neighbours, each with its bytes
        self._stop = self._bytes = 0

    def __len__(self) -> int:
        return len(self._frames)

    def get(self, index: int) -> Frame | None:
        return self._frames[index - self._stop][0] if self._stop - len(self) <= index < self._stop else None

    def add(self, index: int, frame: Frame, size: int) -> None:
        if index != self._stop:
            self.clear()
        self._frames.append((frame, size))
        self._stop, self._bytes = index + 1, self._bytes + size
        while self._bytes > MOST_BYTES:
            self._bytes -= self._frames.popleft()[1]

    def clear(self) -> None:
        self._frames.clear()
        self._bytes = 0
