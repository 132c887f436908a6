from pydantic import Field

from nextlabel.schemas.common import Reply
from nextlabel.schemas.items import FrameRead, TileRead
from nextlabel.schemas.tasks import Answer


class BulkItem(Reply):
    item: TileRead | FrameRead
    file: str = Field(description="Its name in the zip: float32 x, y, z and intensity from the origin, or a JPEG.")
    answer: Answer | None = Field(description="Its labels. Null if it has none, or is held out.")
    held_out: bool = Field(description="Kept from training, so that the model can be scored. Predict it all the same.")
