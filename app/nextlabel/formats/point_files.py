"""A tile's points as files. They are (n, 4) float32: x, y, z and intensity."""

import io

import numpy as np

from nextlabel.geometry.arrays import Floats


def pcd_bytes(points: Floats) -> bytes:
    header = (
        "# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\nFIELDS x y z intensity\n"
        f"SIZE 4 4 4 4\nTYPE F F F F\nCOUNT 1 1 1 1\nWIDTH {len(points)}\nHEIGHT 1\n"
        f"VIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(points)}\nDATA binary\n"
    )
    return header.encode() + bin_bytes(points)


def bin_bytes(points: Floats) -> bytes:
    return points.astype("<f4").tobytes()


def npy_bytes(points: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, points)
    return buffer.getvalue()
