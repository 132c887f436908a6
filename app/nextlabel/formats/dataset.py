"""A labelled data set of either kind."""

from pathlib import Path

from nextlabel.formats.cloud_dataset import CloudDataset, read_cloud_dataset
from nextlabel.formats.drive_dataset import DriveDataset, read_drive_dataset

Dataset = CloudDataset | DriveDataset


def read_dataset(folder: Path) -> Dataset:
    return read_drive_dataset(folder) if (folder / "drives").exists() else read_cloud_dataset(folder)
