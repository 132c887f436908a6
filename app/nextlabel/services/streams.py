"""Live streams: frames are pushed one at a time, and only those that may be picked are stored."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from zipfile import ZipFile

import numpy as np
from sqlalchemy import select, update
from sqlalchemy.orm import Session

from nextlabel.choices import Metric, Scenario
from nextlabel.db.tables import Item, Project, Source, Stream, StreamFrame
from nextlabel.errors import Conflict, TooLarge
from nextlabel.evaluation.cost import EVIDENCE_COLUMNS, BoxForecast
from nextlabel.formats.drive import DriveIndex, note_size
from nextlabel.formats.images import read_image
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.sources import Split
from nextlabel.schemas.streams import Decision, StreamCreate, StreamStatus
from nextlabel.selection.frames import Frames
from nextlabel.selection.one_pass import Pass, Pick
from nextlabel.selection.registry import DEFAULT, FRAME_INPUTS, runnable_strategy
from nextlabel.services.backend import Backend, backend_of, delete_after_commit
from nextlabel.services.frames import frame_rows
from nextlabel.services.intake import require_free_name
from nextlabel.services.live_passes import LivePass, catch_up, new_pass, pack
from nextlabel.services.outlook import history_of
from nextlabel.services.projects import project_key, require_kind
from nextlabel.services.rows import get
from nextlabel.services.selections import MAX_BATCH, priced_selection
from nextlabel.services.sources import publish_items
from nextlabel.services.uploads import fresh_key


@dataclass(frozen=True)
class Push:
    frame: int
    time: float
    content: bytes
    outputs: Frames | None  # None when a device has picked it
    score: float = 0.0


def open_stream(session: Session, project_id: int, request: StreamCreate) -> Stream:
    project = get(session, Project, project_id, lock=True)
    require_kind(project, Kind.IMAGE, "streams")
    if existing := session.scalar(select(Stream).filter_by(project_id=project_id, name=request.name)):
        if existing.request != request.model_dump():
            raise Conflict(f"Stream {existing.id} is already called '{request.name}', and has other settings.")
        return existing
    require_free_name(session, project_id, request.name)
    scenario, available = (
        Scenario(request.scenario),
        FRAME_INPUTS if (project.model_version and not project.external) or request.picked_on_device else (),
    )
    strategy = request.strategy or DEFAULT
    runnable_strategy(
        strategy,
        available,
        scenario,
        hint=", and your model runs only on your side" if project.external else ", and the project has no model yet",
    )
    if not request.picked_on_device:
        new_pass(strategy, request)  # refuses a quota that cannot work
    stream = Stream(
        project_id=project_id,
        name=request.name,
        request=request.model_dump(),
        strategy=strategy,
        model_version=None if request.picked_on_device or project.external else project.model_version,
    )
    session.add(stream)
    session.flush()
    return stream


def _folder(stream: Stream) -> str:
    return f"{project_key(stream.project_id)}/streams/{stream.id}"


def push_frame(session: Session, stream_id: int, push: Push, live: LivePass | None) -> StreamFrame:
    """A frame that was pushed before changes nothing, and gets the decision that now stands for it."""
    stream, digest = get(session, Stream, stream_id, lock=True), hashlib.sha256(push.content).hexdigest()
    if earlier := session.scalar(select(StreamFrame).filter_by(stream_id=stream_id, frame=push.frame)):
        if earlier.digest != digest:
            raise Conflict(f"Frame {push.frame} of stream {stream_id} was already pushed, with another picture.")
        return earlier
    if stream.status != StreamStatus.OPEN:
        raise Conflict(f"Stream {stream_id} is {stream.status}.")
    if (live.one_pass.picked if live else stream.frames_seen) >= MAX_BATCH:
        raise TooLarge(f"A stream keeps at most {MAX_BATCH:,} frames. Close it and open another.")
    if live:
        catch_up(session, stream_id, live)
    row = StreamFrame(stream_id=stream_id, frame=push.frame, time=push.time, digest=digest, decision=Decision.HOLD)
    session.add(row)
    stream.frames_seen += 1
    if live and push.outputs:
        row.outputs = pack(push.outputs)
        _settle(session, stream_id, live.one_pass.push(push.frame, push.outputs), live.one_pass)
        live.last_row = row.id
    else:
        row.decision, row.score = Decision.KEEP, push.score
    if row.decision != Decision.DROP:
        # Named by content, so that a crash before the commit leaves a file that a retry simply replaces.
        row.file_key = f"{_folder(stream)}/{push.frame}-{digest[:16]}"
        with backend_of(session).storage.writing(row.file_key) as path:
            path.write_bytes(push.content)
    return row


def _settle(session: Session, stream_id: int, picks: Sequence[Pick], one_pass: Pass) -> None:
    """Mark the picks as kept, and drop whatever else the strategy has let go of."""
    scores, held = dict(picks), one_pass.held()
    undecided = select(StreamFrame.id, StreamFrame.frame).filter_by(stream_id=stream_id, decision=Decision.HOLD)
    for row_id, number in session.execute(undecided).all():
        if number not in held:
            row = get(session, StreamFrame, row_id)
            row.decision, row.score = (Decision.KEEP, scores[number]) if number in scores else (Decision.DROP, None)
            if row.decision == Decision.DROP:
                delete_after_commit(session, row.file_key)
                row.file_key = None


def stop_stream(session: Session, stream_id: int, live: LivePass | None) -> None:
    """The first half of closing: refuse further frames and make the final choice."""
    stream = get(session, Stream, stream_id, lock=True)
    if stream.status == StreamStatus.OPEN:
        stream.status = StreamStatus.CLOSING
        if live:
            catch_up(session, stream_id, live)
            _settle(session, stream_id, live.one_pass.finish(), live.one_pass)


def kept_frames(session: Session, stream_id: int) -> Sequence[StreamFrame]:
    query = select(StreamFrame).filter_by(stream_id=stream_id, decision=Decision.KEEP)
    return session.scalars(query.order_by(StreamFrame.frame)).all()


def close_stream(backend: Backend, stream_id: int) -> None:
    """The second half: the kept frames become a drive like any other. Files are copied outside the lock."""
    with backend.read() as session:
        stream, kept = get(session, Stream, stream_id), kept_frames(session, stream_id)
    if stream.status == StreamStatus.CLOSED:
        return
    file_key, items_key = (fresh_key(stream.project_id, kind) for kind in ("uploads", "items"))
    numbers = [frame.frame for frame in kept]
    members = [f"{number}.jpg" for number in numbers]  # readers go by content, whatever the ending
    index = DriveIndex(numbers, [frame.time for frame in kept], members, max(numbers, default=0) + 1, [])
    if kept:
        with backend.storage.writing(file_key) as path, ZipFile(path, "w") as archive:
            for ordinal, (frame, member) in enumerate(zip(kept, members, strict=True)):
                archive.writestr(member, content := backend.storage.path(frame.file_key or "").read_bytes())
                note_size(index.sizes, ordinal, read_image(io.BytesIO(content), member).size)
        with backend.storage.writing(items_key) as path:
            index.save(path)
    with backend.write() as session:
        stream = get(session, Stream, stream_id, lock=True)
        if stream.status == StreamStatus.CLOSED:
            delete_after_commit(session, file_key, items_key)
            return
        stream.status = StreamStatus.CLOSED
        session.execute(update(StreamFrame).filter_by(stream_id=stream_id).values(file_key=None, outputs=None))
        delete_after_commit(session, _folder(stream))
        if kept:
            _publish(session, stream, index, [frame.score or 0.0 for frame in kept], file_key, items_key)


def _publish(
    session: Session, stream: Stream, index: DriveIndex, scores: list[float], file_key: str, items_key: str
) -> None:
    source = Source(
        project_id=stream.project_id,
        name=stream.name,
        filename=f"{stream.name}.zip",
        split=Split.POOL,
        file_key=file_key,
    )
    session.add(source)
    session.flush()
    publish_items(session, source, items_key, frame_rows(index))
    project = source.project
    # No model has scored these frames, so their boxes are priced at the project's own average.
    forecast = BoxForecast.fit(history_of(session, project)) if project.rectangles else BoxForecast.without_boxes()
    selection = priced_selection(
        project,
        session.scalars(select(Item.id).filter_by(source_id=source.id).order_by(Item.ordinal)).all(),
        scores,
        np.eye(1, EVIDENCE_COLUMNS).repeat(len(scores), axis=0),
        forecast,
        strategy=stream.strategy,
        scenario=stream.request["scenario"],
        metric=Metric.CORRELATION,
        seed=stream.request["seed"],
        model_version=stream.model_version,
        notes=[f"Picked {'on a device' if stream.request['picked_on_device'] else 'live'}, in stream {stream.id}."],
    )
    session.add(selection)
    session.flush()
    stream.source_id, stream.selection_id = source.id, selection.id


def delete_stream(session: Session, stream_id: int) -> None:
    stream = get(session, Stream, stream_id, lock=True)
    session.delete(stream)
    delete_after_commit(session, _folder(stream))
