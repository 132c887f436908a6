"""How a selection may be made. The client names these too, and must start without SciPy."""

from enum import StrEnum
from typing import Self

from nextlabel.errors import InvalidInput


class Choice(StrEnum):
    @classmethod
    def named(cls, name: str) -> Self:
        if name not in tuple(cls):
            raise InvalidInput(f"Unknown {cls.__name__.lower()} '{name}'. Choose from: {', '.join(cls)}.")
        return cls(name)


class Metric(Choice):
    EUCLIDEAN = "euclidean"
    COSINE = "cosine"
    CORRELATION = "correlation"


class Scenario(Choice):
    """What a strategy may see of the drives."""

    POOL = "pool"  # every unlabelled item
    POOL_STREAM = "pool_stream"  # every drive so far
    STREAM_BATCH = "stream_batch"  # the current drive, once, holding a bounded set
    STREAM = "stream"  # one frame, to keep or drop at once

    @property
    def is_one_pass(self) -> bool:
        return self in (Scenario.STREAM_BATCH, Scenario.STREAM)
