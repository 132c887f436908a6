"""Video, through PyAV. A frame is fetched from the original file, so nothing is stored twice."""

import heapq
import math
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from nextlabel.errors import InvalidInput
from nextlabel.formats.footage import Shot
from nextlabel.formats.images import require_few_enough_pixels

SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".mpg", ".mpeg", ".h264", ".h265")
# Playlists and the like would make FFmpeg open other files or URLs.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,mpegvideo,h264,hevc", "protocol_whitelist": "none"}
_FALLBACK_RATE = 25
_FRAMES_WORTH_A_SEEK = 250  # encoders seldom put key frames further apart


class Video:
    def __init__(self, path: Path, name: str) -> None:
        self._path, self.name = path, name
        self.notes: list[str] = []
        with self._opened() as container:
            stream = container.streams.video[0]
            require_few_enough_pixels(stream.codec_context.width, stream.codec_context.height, name)
            self.expected_frames = stream.frames or None

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        try:
            with (
                self._path.open("rb") as file,
                av.open(file, "r", container_options=_OPTIONS, metadata_errors="ignore") as container,
            ):
                if not container.streams.video or container.streams.video[0].codec_context is None:
                    raise InvalidInput(f"{self.name} holds no video that can be decoded.")
                container.streams.video[0].thread_type = "AUTO"
                yield container
        except av.FFmpegError as error:
            raise InvalidInput(f"{self.name} is truncated, damaged or not a video ({error.strerror}).") from error

    def shots(self) -> Iterator[Shot]:
        first, time, count, lost = None, 0.0, 0, list[int]()
        with self._opened() as container:
            stream = container.streams.video[0]
            # These store no times of display. FFmpeg's guesses at them are out of order, and its average rate is wrong.
            is_untimed = container.format.name in ("h264", "hevc", "avi")
            period = 1 / float((None if is_untimed else stream.average_rate) or stream.guessed_rate or _FALLBACK_RATE)
            for number, frame in _decode(container):
                if (stamp := frame.dts if is_untimed else frame.pts) is None or not stream.time_base:
                    time += (number - max(count - 1, 0)) * period
                else:
                    first = stamp if first is None else first
                    time = float((stamp - first) * stream.time_base)
                lost += range(count, number)
                count = number + 1
                yield Shot(number, time, partial(_upright, frame), partial(_address, frame))
            stated = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
        if not count:
            raise InvalidInput(f"{self.name} holds no frame that can be decoded.")
        # Edit lists also hide frames, but they shorten the stated duration to match.
        if count < (self.expected_frames or 0) and time + max(3 * period, 0.5) < stated:
            raise InvalidInput(f"{self.name} is truncated: it holds {count:,} of {self.expected_frames:,} frames.")
        if lost:
            self.notes.append(f"{self.name}: {len(lost):,} damaged frames were left out, starting at frame {lost[0]}.")

    def fetch(self, frames: Iterable[tuple[int, Any]]) -> Iterator[Image.Image]:
        """From the first frame that seeking does not land on exactly, they are counted from the file's start."""
        wanted, found = list(frames), 0
        for picture in self._seek(wanted):
            found += 1
            yield picture
        if found == len(wanted):
            return
        with self._opened() as container:
            decoded = _decode(container)
            for number, _ in wanted[found:]:
                frame = next((each for at, each in decoded if at >= number), None)
                if frame is None:
                    raise InvalidInput(f"Frame {number} of {self.name} no longer decodes as it did.")
                yield _upright(frame)

    def _seek(self, wanted: list[tuple[int, Any]]) -> Iterator[Image.Image]:
        last = -math.inf
        with self._opened() as container:
            for number, address in wanted:
                if (stamp := address[0]) is None:
                    return
                if number - last > _FRAMES_WORTH_A_SEEK:
                    try:
                        container.seek(stamp, stream=container.streams.video[0])
                    except av.FFmpegError:
                        return
                    decoded = _decode(container)
                frame = next((each for _, each in decoded if each.pts is None or each.pts >= stamp), None)
                if frame is None or _address(frame) != address:
                    return
                last = number
                yield _upright(frame)


def _decode(container: InputContainer) -> Iterator[tuple[int, av.VideoFrame]]:
    """Frames with their numbers, which pass over damaged frames so that labels still find the later ones."""
    number, damaged = 0, False
    awaited: list[int] = []  # the time stamps of packets that have yet to give a frame
    for packet in container.demux(container.streams.video[0]):
        if packet.pts is not None and not packet.is_discard:
            heapq.heappush(awaited, packet.pts)
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            damaged, frames = True, []
        for frame in frames:
            while awaited and frame.pts is not None and awaited[0] <= frame.pts:
                number += heapq.heappop(awaited) < frame.pts and damaged
            yield number, frame
            number += 1


def _address(frame: av.VideoFrame) -> list[int | None]:
    """Its time stamp, and a checksum of its pixels."""
    checksum = 0
    for plane in frame.reformat(format="yuv420p").planes:
        padded = np.frombuffer(bytes(plane), np.uint8, plane.height * abs(plane.line_size))
        rows = padded.reshape(plane.height, -1)
        checksum = zlib.crc32(rows[:, : plane.width].tobytes(), checksum)
    return [frame.pts, checksum]


def _upright(frame: av.VideoFrame) -> Image.Image:
    picture = Image.fromarray(frame.to_ndarray(format="rgb24"))
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture
