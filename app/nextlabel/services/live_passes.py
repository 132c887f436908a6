"""The strategies' state for live streams. It is only a cache: the pushed frames' rows are the record."""

import io
import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from nextlabel.choices import Scenario
from nextlabel.db.tables import Stream, StreamFrame
from nextlabel.schemas.streams import StreamCreate
from nextlabel.selection.frames import Frames
from nextlabel.selection.one_pass import Pass, Quota
from nextlabel.selection.pool import Options
from nextlabel.selection.registry import find_strategy
from nextlabel.selection.streaming import open_pass

_STREAMS_KEPT = 256


def new_pass(strategy: str, request: StreamCreate) -> Pass:
    quota = Quota(request.size, request.fraction, request.expected_frames)
    options = Options(seed=request.seed, scenario=Scenario(request.scenario), fill=False)
    return open_pass(find_strategy(strategy), quota, options)


def pack(frame: Frames) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **frame.arrays)
    return buffer.getvalue()


def _unpack(packed: bytes) -> Frames:
    with np.load(io.BytesIO(packed)) as arrays:
        return Frames(1, dict(arrays))


@dataclass
class LivePass:
    one_pass: Pass
    last_row: int = 0


class LivePasses:
    def __init__(self) -> None:
        self._cache: OrderedDict[int, LivePass] = OrderedDict()
        self._lock = threading.Lock()
        self._stream_locks = [threading.Lock() for _ in range(64)]

    @contextmanager
    def borrow(self, stream: Stream) -> Iterator[LivePass]:
        """It returns to the cache only if the block succeeds, so wrap the whole transaction in this."""
        with self._stream_locks[stream.id % len(self._stream_locks)]:
            with self._lock:
                live = self._cache.pop(stream.id, None)
            live = live or LivePass(new_pass(stream.strategy, StreamCreate(**stream.request)))
            yield live
            with self._lock:
                self._cache[stream.id] = live
                if len(self._cache) > _STREAMS_KEPT:
                    self._cache.popitem(last=False)


def catch_up(session: Session, stream_id: int, live: LivePass) -> None:
    """Replay the frames that came before a restart, or through another process."""
    query = select(StreamFrame.id, StreamFrame.frame, StreamFrame.outputs).where(
        StreamFrame.stream_id == stream_id, StreamFrame.id > live.last_row
    )
    for row_id, number, outputs in session.execute(query.order_by(StreamFrame.id).execution_options(yield_per=500)):
        if outputs:
            live.one_pass.push(number, _unpack(outputs))
        live.last_row = row_id
