"""A project's pool as rows, without reading a row per item: sources end to end, each in ordinal order."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from sqlalchemy import ColumnElement, Select, select
from sqlalchemy.orm import Session

from nextlabel.db.tables import Item, Source, Task
from nextlabel.geometry.arrays import Ints, Mask
from nextlabel.services.rows import batches

_PLACES = select(Item.source_id, Item.ordinal)


class PoolRows:
    def __init__(self, session: Session, project_id: int, sources: Sequence[Source]) -> None:
        self._session, self._project_id = session, project_id
        self.sources = sources
        self.bounds = np.cumsum([0, *(source.item_count for source in sources)])
        self._starts = dict(zip([source.id for source in sources], self.bounds.tolist(), strict=False))

    def rows_of(self, places: Iterable[Sequence[int]]) -> Ints:
        """From pairs of a source's id and an ordinal. Those of other sources are left out."""
        starts = self._starts
        return np.array([starts[source] + ordinal for source, ordinal in places if source in starts], np.intp)

    def covered(self, tasks: ColumnElement[bool]) -> Mask:
        """Rows that have a label, a fully labelled source, or a task that meets the condition."""
        mask = np.array([source.fully_labelled for source in self.sources], bool).repeat(np.diff(self.bounds))
        classified = _PLACES.where(Item.project_id == self._project_id, Item.class_index >= 0)
        return np.asarray(mask | self.with_task(tasks) | self._marked(classified))

    def with_task(self, tasks: ColumnElement[bool]) -> Mask:
        return self._marked(_PLACES.join(Task).where(Task.project_id == self._project_id, tasks))

    def _marked(self, places: Select[int, int]) -> Mask:
        mask = np.zeros(self.bounds[-1], bool)
        mask[self.rows_of(self._session.connection().execute(places).all())] = True
        return mask

    def source_ids(self) -> Ints:
        return np.array([source.id for source in self.sources], np.int64).repeat(np.diff(self.bounds))

    def item_ids(self, rows: Ints) -> list[int]:
        positions = np.searchsorted(self.bounds, rows, side="right") - 1
        places = [
            (self.sources[position].id, ordinal)
            for position, ordinal in zip(positions.tolist(), (rows - self.bounds[positions]).tolist(), strict=True)
        ]
        ordinals = defaultdict(list)
        for source_id, ordinal in places:
            ordinals[source_id].append(ordinal)
        ids = {}
        for source_id, wanted in ordinals.items():
            query = select(Item.ordinal, Item.id).where(Item.source_id == source_id)
            for batch in batches(wanted):
                for ordinal, item_id in self._session.execute(query.where(Item.ordinal.in_(batch))):
                    ids[source_id, ordinal] = item_id
        return [ids[place] for place in places]
