"""Picking frames on a device. It needs no torch, database or server."""

from nextlabel.edge.picker import PickedFrame, Picker
from nextlabel.edge.spool import Spool
from nextlabel.edge.uploader import Uploader

__all__ = ["PickedFrame", "Picker", "Spool", "Uploader"]
