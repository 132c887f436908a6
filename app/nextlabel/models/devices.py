"""Where networks run, in what precision, and how much at once."""

import logging
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import torch

from nextlabel.errors import Conflict

Item = TypeVar("Item")
Result = TypeVar("Result")
_GPU_BATCH_FACTOR = 16  # a CPU is quickest on what fits its cache, and a GPU on far more
logger = logging.getLogger(__name__)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def device_name(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else device.type


def fast_precision(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


class BatchSize:
    """It halves, and stays so, whenever the GPU runs out of memory."""

    def __init__(self, size: int) -> None:
        self._size = max(size, 1)

    @classmethod
    def for_scoring(cls, device: torch.device, on_a_cpu: int) -> "BatchSize":
        return cls(on_a_cpu * (_GPU_BATCH_FACTOR if device.type == "cuda" else 1))

    def run(self, work: Callable[[int], Result]) -> Result:
        """`work` takes the size, and must be safe to begin again."""
        while True:
            try:
                return work(self._size)
            except torch.OutOfMemoryError as error:
                if self._size == 1:
                    raise Conflict("The GPU has too little free memory for even one tile or frame.") from error
            self._size //= 2
            logger.warning("The GPU ran out of memory, so batches are now of %d.", self._size)
            torch.cuda.empty_cache()  # only now has the failed batch been let go

    def map(self, work: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item]) -> Iterator[Result]:
        """`work` returns a result for each item of a batch."""
        remaining, waiting = iter(items), list[Item]()
        while waiting := waiting + list(islice(remaining, max(self._size - len(waiting), 0))):
            yield from self.run(lambda size: work(waiting[:size]))
            del waiting[: self._size]
