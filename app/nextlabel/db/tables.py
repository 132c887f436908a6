"""The tables. Arrays live in storage, under the keys that these rows hold."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    Enum,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, object_session, relationship

from nextlabel.schemas.jobs import JobKind, JobStatus
from nextlabel.schemas.people import Role
from nextlabel.schemas.projects import Kind
from nextlabel.schemas.reports import Work
from nextlabel.schemas.rounds import RoundStatus
from nextlabel.schemas.sources import Split
from nextlabel.schemas.streams import Decision, StreamStatus
from nextlabel.schemas.tasks import AnnotationKind, TaskStatus

Document = dict[str, Any]
# SQLite would otherwise hand a deleted row's id to a new one, and clients and messages keep ids.
_FRESH_IDS = {"sqlite_autoincrement": True}


def now() -> datetime:
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    """SQLite drops time zones."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BigInteger().with_variant(Integer, "sqlite"),
        float: Double,
        str: Text,
        datetime: UtcDateTime,
        Document: JSON(none_as_null=True),
        list[Any]: JSON(none_as_null=True),
        StrEnum: Enum(StrEnum, native_enum=False, length=20, values_callable=lambda kind: list(map(str, kind))),
    }

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-1)


def _owner(table: str, *, index: bool = True) -> Mapped[int]:
    """A row that this one is deleted with."""
    return mapped_column(ForeignKey(f"{table}.id", ondelete="CASCADE"), index=index)


def _index_of_few(name: str, *columns: str, flag: str, unique: bool = False) -> Index:
    """Of the rows that have the flag. SQLite uses it only for queries that spell the condition the same way."""
    return Index(name, *columns, unique=unique, sqlite_where=text(f"{flag} = 1"), postgresql_where=text(flag))


class User(Base):
    __tablename__ = "users"
    __table_args__ = _FRESH_IDS

    name: Mapped[str] = mapped_column(unique=True)
    admin: Mapped[bool] = mapped_column(default=False)
    active: Mapped[bool] = mapped_column(default=True)


class Token(Base):
    __tablename__ = "tokens"
    __table_args__ = _FRESH_IDS

    user_id: Mapped[int] = _owner("users")
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id", ondelete="CASCADE"), index=True)
    device: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime] = mapped_column(default=now)
    expires_at: Mapped[datetime | None]
    revoked_at: Mapped[datetime | None]


class Member(Base):
    __tablename__ = "members"
    __table_args__ = (UniqueConstraint("project_id", "user_id"), _FRESH_IDS)

    project_id: Mapped[int] = _owner("projects", index=False)
    user_id: Mapped[int] = _owner("users")
    role: Mapped[Role]

    user: Mapped[User] = relationship()


class Project(Base):
    __tablename__ = "projects"
    __table_args__ = _FRESH_IDS

    name: Mapped[str]
    kind: Mapped[Kind]
    classes: Mapped[list[Any]]
    class_sizes: Mapped[list[Any]]
    former_classes: Mapped[Document] = mapped_column(default=dict)  # names before a renaming, to their index
    instructions: Mapped[str]
    quality: Mapped[Document]
    budget: Mapped[float | None]
    budget_reached: Mapped[bool] = mapped_column(default=False)  # has been announced
    tiling: Mapped[Document | None]
    backbone: Mapped[str | None]
    cost: Mapped[Document]
    stop: Mapped[Document]
    training: Mapped[Document]
    lease_seconds: Mapped[float]
    external: Mapped[bool]
    rectangles: Mapped[bool]
    model_version: Mapped[int | None]
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def draws_boxes(self) -> bool:
        return self.kind == Kind.POINT_CLOUD or self.rectangles


class Job(Base):
    """The record of a worker's job. The broker's message is only a prompt to look here."""

    __tablename__ = "jobs"
    __table_args__ = (Index(None, "status", "kind"), _FRESH_IDS)

    project_id: Mapped[int] = _owner("projects")
    kind: Mapped[JobKind]
    arguments: Mapped[Document]
    status: Mapped[JobStatus] = mapped_column(default=JobStatus.QUEUED)
    progress: Mapped[float] = mapped_column(default=0.0)
    stage: Mapped[str | None]
    error: Mapped[str | None]
    result: Mapped[Document | None]
    attempt: Mapped[int] = mapped_column(default=0)
    interruptions: Mapped[int] = mapped_column(default=0)
    touched_at: Mapped[datetime] = mapped_column(default=now, index=True)  # by a worker
    sent_at: Mapped[datetime] = mapped_column(default=now)
    wait_until: Mapped[datetime | None]
    created_at: Mapped[datetime] = mapped_column(default=now)
    finished_at: Mapped[datetime | None]


class Source(Base):
    __tablename__ = "sources"
    __table_args__ = (UniqueConstraint("project_id", "name"), Index(None, "project_id", "digest"), _FRESH_IDS)

    project_id: Mapped[int] = _owner("projects")
    name: Mapped[str]
    filename: Mapped[str]
    split: Mapped[Split]
    fully_labelled: Mapped[bool] = mapped_column(default=False)
    file_key: Mapped[str | None]  # a survey has sheets instead
    digest: Mapped[str | None]
    aliases: Mapped[list[Any]] = mapped_column(default=list)  # other names that the same file came under
    items_key: Mapped[str | None]  # null until it is ingested
    sequence: Mapped[str | None]
    time: Mapped[float | None]
    pose: Mapped[list[Any] | None]
    item_count: Mapped[int] = mapped_column(default=0)
    point_count: Mapped[int | None]
    units: Mapped[Document | None]
    sample_rate: Mapped[float | None]
    features_key: Mapped[str | None]  # a drive's, ending in the fingerprint of the backbone that made them
    notes: Mapped[list[Any]] = mapped_column(default=list)
    job_id: Mapped[int | None] = mapped_column(ForeignKey("jobs.id", ondelete="SET NULL"), index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    project: Mapped[Project] = relationship()
    sheets: Mapped[list["Sheet"]] = relationship(order_by="Sheet.id", cascade="all, delete-orphan")

    def all_names(self) -> list[str]:
        return list(dict.fromkeys([self.name, *self.sheet_names, *self.aliases]))

    @property
    def sheet_names(self) -> list[str]:
        return [sheet.name for sheet in self.sheets]

    @property
    def ready(self) -> bool:
        return self.items_key is not None

    @property
    def unit(self) -> str | None:
        return self.units["name"] if self.units else None


class CloudLayout(Base):
    """A cloud's `formats.layout.Layout`. It is a row, not a file, as planning reads those of the whole pool."""

    __tablename__ = "layouts"
    __table_args__ = (UniqueConstraint("source_id"), _FRESH_IDS)
    source_id: Mapped[int] = _owner("sources", index=False)
    content: Mapped[bytes]


class Sheet(Base):
    """One file of a survey, which is a source that is cut as a whole."""

    __tablename__ = "sheets"
    __table_args__ = _FRESH_IDS

    source_id: Mapped[int] = _owner("sources")
    name: Mapped[str]
    filename: Mapped[str]
    file_key: Mapped[str]
    digest: Mapped[str] = mapped_column(index=True)
    bounds: Mapped[list[Any]]  # the least and the greatest x and y, in metres


class Upload(Base):
    """A file on its way in parts."""

    __tablename__ = "uploads"
    __table_args__ = (Index(None, "project_id", "digest"), _FRESH_IDS)

    project_id: Mapped[int] = _owner("projects", index=False)
    filename: Mapped[str]
    size: Mapped[int]
    digest: Mapped[str]
    touched_at: Mapped[datetime] = mapped_column(default=now, index=True)

    parts: Mapped[list["UploadPart"]] = relationship(order_by="UploadPart.number", cascade="all, delete-orphan")


class UploadPart(Base):
    __tablename__ = "upload_parts"
    __table_args__ = (UniqueConstraint("upload_id", "number"), _FRESH_IDS)

    upload_id: Mapped[int] = _owner("uploads", index=False)
    number: Mapped[int]
    file_key: Mapped[str]


class Item(Base):
    """A tile, with its origin, or a frame, with its label. `ordinal` is its row in its source's arrays."""

    __tablename__ = "items"
    __table_args__ = (
        UniqueConstraint("source_id", "ordinal"),
        Index(None, "project_id", "id"),
        Index(None, "project_id", "class_index"),
        _FRESH_IDS,
    )

    project_id: Mapped[int] = _owner("projects", index=False)
    source_id: Mapped[int] = _owner("sources", index=False)
    ordinal: Mapped[int]
    x: Mapped[float | None]
    y: Mapped[float | None]
    z: Mapped[float | None]
    frame: Mapped[int | None]
    time: Mapped[float | None]
    class_index: Mapped[int | None]
    rectangles: Mapped[list[Any] | None]  # each is a class index, left, top, width and height

    source: Mapped[Source] = relationship(lazy="joined", innerjoin=True)


class LabelledObject(Base):
    """One object of a source, in metres in the source's frame, however many tiles show it."""

    __tablename__ = "objects"
    __table_args__ = (Index(None, "source_id", "x"), Index(None, "source_id", "class_index"), _FRESH_IDS)

    source_id: Mapped[int] = _owner("sources", index=False)
    class_index: Mapped[int]
    x: Mapped[float]
    y: Mapped[float]
    z: Mapped[float]
    length: Mapped[float]
    width: Mapped[float]
    height: Mapped[float]
    yaw: Mapped[float]
    ignore: Mapped[bool]
    # Each shape it was given, oldest first, as [task id or null, class, ignore, *box], so one can be withdrawn.
    history: Mapped[list[Any]]


class Selection(Base):
    __tablename__ = "selections"
    __table_args__ = _FRESH_IDS

    project_id: Mapped[int] = _owner("projects")
    strategy: Mapped[str]
    scenario: Mapped[str]
    metric: Mapped[str]
    seed: Mapped[int]
    model_version: Mapped[int | None]
    cost_estimate: Mapped[Document]
    notes: Mapped[list[Any]]
    created_at: Mapped[datetime] = mapped_column(default=now)
    # Each is an id, score, expected_boxes, evidence and held_out. Last, as SQLite reads a row from its start.
    items: Mapped[list[Any]] = mapped_column(deferred=True)


class Round(Base):
    __tablename__ = "rounds"
    __table_args__ = (UniqueConstraint("project_id", "number"), _FRESH_IDS)

    project_id: Mapped[int] = _owner("projects", index=False)
    number: Mapped[int]
    selection_id: Mapped[int] = mapped_column(ForeignKey("selections.id", ondelete="CASCADE"), unique=True)
    status: Mapped[RoundStatus] = mapped_column(default=RoundStatus.OPEN)
    job_id: Mapped[int | None] = mapped_column(ForeignKey("jobs.id", ondelete="SET NULL"), index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    closed_at: Mapped[datetime | None]
    item_count: Mapped[int]
    task_count: Mapped[int]  # with second opinions
    spent: Mapped[float] = mapped_column(default=0.0)  # the sum of its ledger, which each claim needs

    selection: Mapped[Selection] = relationship()


class Task(Base):
    __tablename__ = "tasks"
    __table_args__ = (
        _index_of_few("uq_tasks_held_item", "item_id", flag="holds_item", unique=True),
        *(_index_of_few(f"ix_tasks_{flag}", "project_id", flag=flag) for flag in ("populated", "has_twin", "held_out")),
        Index(None, "project_id", "id"),
        Index(None, "round_id", "id"),
        Index(None, "project_id", "status", "id"),
        Index(None, "round_id", "status", "holds_item"),
        Index(None, "holder_id", "project_id", "status"),
        Index(None, "project_id", "lease_expires_at"),
        _FRESH_IDS,
    )

    project_id: Mapped[int] = _owner("projects", index=False)
    round_id: Mapped[int] = _owner("rounds", index=False)
    item_id: Mapped[int] = _owner("items")
    status: Mapped[TaskStatus] = mapped_column(default=TaskStatus.PENDING)
    holds_item: Mapped[bool] = mapped_column(default=True)  # until its round ends without a submit
    is_double: Mapped[bool] = mapped_column(default=False)  # a second opinion, which only measures agreement
    has_twin: Mapped[bool] = mapped_column(default=False)
    held_out: Mapped[bool] = mapped_column(default=False)  # for scoring, and never trained on
    needs_review: Mapped[bool] = mapped_column(default=False)
    holder_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))  # until `lease_expires_at`
    lease_expires_at: Mapped[datetime | None]
    author_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))
    evidence: Mapped[list[Any]]  # see `evaluation.cost`
    object_ids: Mapped[list[Any]] = mapped_column(default=list)  # those that its current answer drew
    populated: Mapped[bool] = mapped_column(default=False)
    agreement: Mapped[float | None]  # on the double

    item: Mapped[Item] = relationship()
    project: Mapped[Project] = relationship()

    @property
    def annotator(self) -> str | None:
        session, user_id = object_session(self), self.holder_id or self.author_id
        return session.get_one(User, user_id).name if session and user_id else None


class Assignment(Base):
    """Someone has held this task. It is what lets an annotator read the task's data."""

    __tablename__ = "assignments"
    __table_args__ = (UniqueConstraint("task_id", "user_id"), _FRESH_IDS)

    task_id: Mapped[int] = _owner("tasks", index=False)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    claimed_at: Mapped[datetime | None]
    skipped: Mapped[bool] = mapped_column(default=False)
    packaged: Mapped[Document | None]  # the answer that a package for a desktop tool started them with


class Annotation(Base):
    """Every answer and verdict, as it came. Only a draft is ever replaced, and only by its own author."""

    __tablename__ = "annotations"
    __table_args__ = _FRESH_IDS

    task_id: Mapped[int] = _owner("tasks")
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    kind: Mapped[AnnotationKind] = mapped_column(index=True)
    answer: Mapped[Document | None]
    comment: Mapped[str | None]
    active_seconds: Mapped[float | None]
    lease_seconds: Mapped[float | None]
    created_at: Mapped[datetime] = mapped_column(default=now)

    user: Mapped[User] = relationship()

    @property
    def author(self) -> str:
        return self.user.name


class LedgerEntry(Base):
    """Append-only. Each entry keeps its rates, so a new rate never reprices old work."""

    __tablename__ = "ledger"
    __table_args__ = (Index(None, "project_id", "id"), _FRESH_IDS)
    project_id: Mapped[int] = _owner("projects", index=False)
    round_id: Mapped[int] = _owner("rounds")
    task_id: Mapped[int] = _owner("tasks")
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    work: Mapped[Work]
    boxes: Mapped[int]
    per_item: Mapped[float]
    per_box: Mapped[float]
    created_at: Mapped[datetime] = mapped_column(default=now)


class Subtotal(Base):
    """The sums of one person's ledger entries and time, for one kind of work in one round. Reports read these."""

    __tablename__ = "subtotals"
    __table_args__ = (UniqueConstraint("round_id", "user_id", "work"), _FRESH_IDS)
    project_id: Mapped[int] = _owner("projects")
    round_id: Mapped[int] = _owner("rounds", index=False)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    work: Mapped[Work]
    entries: Mapped[int] = mapped_column(default=0)
    boxes: Mapped[int] = mapped_column(default=0)
    cost: Mapped[float] = mapped_column(default=0.0)
    active_seconds: Mapped[float] = mapped_column(default=0.0)
    lease_seconds: Mapped[float] = mapped_column(default=0.0)


class ModelVersion(Base):
    __tablename__ = "model_versions"
    __table_args__ = (UniqueConstraint("project_id", "version"), _FRESH_IDS)

    project_id: Mapped[int] = _owner("projects", index=False)
    version: Mapped[int]
    round_id: Mapped[int | None] = mapped_column(ForeignKey("rounds.id", ondelete="SET NULL"))
    job_id: Mapped[int]
    weights_key: Mapped[str | None]  # null once it is pruned
    onnx_key: Mapped[str | None]
    validation: Mapped[Document | None]
    test: Mapped[Document | None]
    held_out: Mapped[Document | None]
    pool_classes: Mapped[list[Any] | None]  # each class's labels when it scored, plus what it expected in the rest
    taught: Mapped[Document | None]  # what training saw, which decides whether the next can go on from it
    spent: Mapped[Document]
    device: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)


class ScoredSource(Base):
    """Where a model version's predictions for one source are."""

    __tablename__ = "scored_sources"
    __table_args__ = (UniqueConstraint("model_id", "source_id"), _FRESH_IDS)

    model_id: Mapped[int] = _owner("model_versions", index=False)
    source_id: Mapped[int] = _owner("sources")
    bundle_key: Mapped[str]
    part: Mapped[int]


class Stream(Base):
    """A live drive. Closing it turns the frames that it kept into a source and a selection."""

    __tablename__ = "streams"
    __table_args__ = (UniqueConstraint("project_id", "name"), _FRESH_IDS)

    project_id: Mapped[int] = _owner("projects", index=False)
    name: Mapped[str]
    request: Mapped[Document]
    strategy: Mapped[str]
    model_version: Mapped[int | None]
    status: Mapped[StreamStatus] = mapped_column(default=StreamStatus.OPEN)
    frames_seen: Mapped[int] = mapped_column(default=0)
    source_id: Mapped[int | None] = mapped_column(ForeignKey("sources.id", ondelete="SET NULL"), index=True)
    selection_id: Mapped[int | None] = mapped_column(ForeignKey("selections.id", ondelete="SET NULL"), index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)


class StreamFrame(Base):
    """Every pushed frame, in order of id. Replaying `outputs` rebuilds the strategy's state in any process."""

    __tablename__ = "stream_frames"
    __table_args__ = (UniqueConstraint("stream_id", "frame"), Index(None, "stream_id", "decision"), _FRESH_IDS)

    stream_id: Mapped[int] = _owner("streams")
    frame: Mapped[int]
    time: Mapped[float]
    digest: Mapped[str]
    decision: Mapped[Decision]
    score: Mapped[float | None]
    file_key: Mapped[str | None]  # until it is dropped
    outputs: Mapped[bytes | None] = mapped_column(deferred=True)


class Webhook(Base):
    __tablename__ = "webhooks"
    __table_args__ = _FRESH_IDS

    project_id: Mapped[int] = _owner("projects")
    url: Mapped[str]
    events: Mapped[list[Any]]
    secret: Mapped[str]  # in the clear, as each delivery is signed with it
    created_at: Mapped[datetime] = mapped_column(default=now)
