import io
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from typing import Annotated

from fastapi import Form, Request, UploadFile

from nextlabel.api.routing import PageQuery, PathId, Service, each_as, for_devices, for_managers, make_router
from nextlabel.db.tables import Project, Selection, Stream, StreamFrame
from nextlabel.edge.network import Network, frame_inputs
from nextlabel.errors import TooLarge
from nextlabel.formats.images import read_image
from nextlabel.formats.stills import MAX_IMAGE_BYTES
from nextlabel.schemas.common import Page
from nextlabel.schemas.selections import SelectionRead
from nextlabel.schemas.streams import Decision, StreamClosed, StreamCreate, StreamFrameRead, StreamRead
from nextlabel.selection.registry import FRAME_INPUTS, find_strategy
from nextlabel.services import model_versions, streams
from nextlabel.services.live_passes import LivePass, LivePasses
from nextlabel.services.rows import get, page

router = make_router("streams")
_cached_network = lru_cache(maxsize=4)(Network)


def _live_pass(request: Request, stream: Stream) -> AbstractContextManager[LivePass | None]:
    passes: LivePasses = request.app.state.live_passes
    return nullcontext() if stream.request["picked_on_device"] else passes.borrow(stream)


@router.post("/projects/{project_id}/streams", status_code=201)
@for_devices
def open_stream(project_id: PathId, request: StreamCreate, backend: Service) -> StreamRead:
    with backend.write() as session:
        return StreamRead.model_validate(streams.open_stream(session, project_id, request))


@router.get("/projects/{project_id}/streams")
@for_managers
def list_streams(project_id: PathId, paging: PageQuery, backend: Service) -> Page[StreamRead]:
    with backend.read() as session:
        return page(session, Stream, paging, each_as(StreamRead), project_id=project_id)


@router.get("/streams/{stream_id}")
@for_devices
def read_stream(stream_id: PathId, backend: Service) -> StreamRead:
    with backend.read() as session:
        return StreamRead.model_validate(get(session, Stream, stream_id))


@router.post("/streams/{stream_id}/frames")
@for_devices
def push_frame(
    stream_id: PathId,
    file: UploadFile,
    frame: Annotated[int, Form(ge=0, lt=2**53, description="Its number. A repeat changes nothing.")],
    time: Annotated[float, Form(ge=-1e13, le=1e13, description="Seconds, on any clock.")],
    request: Request,
    backend: Service,
    score: Annotated[float, Form(allow_inf_nan=False, description="For a frame that a device picked.")] = 0,
) -> StreamFrameRead:
    """Push frames in order. One that is kept or held is on disk before the reply."""
    with backend.read() as session:
        stream = get(session, Stream, stream_id)
        needs, on_device = (
            find_strategy(stream.strategy).given(FRAME_INPUTS if stream.model_version else ()).needs,
            stream.request["picked_on_device"],
        )
        project = get(session, Project, stream.project_id)
        model = model_versions.onnx_key(session, project, stream.model_version) if needs and not on_device else None
    content = file.file.read(MAX_IMAGE_BYTES + 1)
    if len(content) > MAX_IMAGE_BYTES:
        raise TooLarge(f"{file.filename} is larger than the limit of {MAX_IMAGE_BYTES:,} bytes for a frame.")
    picture = read_image(io.BytesIO(content), file.filename or f"Frame {frame}")
    outputs = (
        None
        if on_device
        else frame_inputs(_cached_network(backend.storage.path(model)) if model else None, picture, time, needs)
    )
    with _live_pass(request, stream) as live, backend.write() as session:
        push = streams.Push(frame, time, content, outputs, score)
        return StreamFrameRead.model_validate(streams.push_frame(session, stream_id, push, live))


@router.get("/streams/{stream_id}/frames")
@for_devices
def list_stream_frames(
    stream_id: PathId, paging: PageQuery, backend: Service, decision: Decision | None = None
) -> Page[StreamFrameRead]:
    with backend.read() as session:
        get(session, Stream, stream_id)
        return page(session, StreamFrame, paging, each_as(StreamFrameRead), stream_id=stream_id, decision=decision)


@router.post("/streams/{stream_id}/close")
@for_devices
def close_stream(stream_id: PathId, request: Request, backend: Service) -> StreamClosed:
    """The kept frames become a source, and a priced selection that can open as a round. Safe to repeat."""
    with backend.read() as session:
        stream = get(session, Stream, stream_id)
    with _live_pass(request, stream) as live, backend.write() as session:
        streams.stop_stream(session, stream_id, live)
    streams.close_stream(backend, stream_id)
    with backend.read() as session:
        stream = get(session, Stream, stream_id)
        selection = get(session, Selection, stream.selection_id) if stream.selection_id else None
        return StreamClosed(
            **dict(StreamRead.model_validate(stream)),
            kept=each_as(StreamFrameRead)(streams.kept_frames(session, stream_id)),
            selection=selection and SelectionRead.model_validate(selection),
        )


@router.delete("/streams/{stream_id}", status_code=204)
@for_managers
def delete_stream(stream_id: PathId, backend: Service) -> None:
    """An open stream's frames go with it. A closed one's source stays."""
    with backend.write() as session:
        streams.delete_stream(session, stream_id)
