"""Still images, upright and in RGB."""

import io
import math
from datetime import UTC, datetime
from typing import BinaryIO, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from nextlabel.errors import InvalidInput, TooLarge

SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp")
MAX_PIXELS = 80_000_000
_DECODERS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP")
_NETWORK_PIXELS = 240 * 151  # the size of the frames in the stream paper
_MIN_NETWORK_SIDE = 32

Pixels = NDArray[np.uint8]


def read_image(file: BinaryIO, name: str) -> Image.Image:
    try:
        image: Image.Image = Image.open(file, formats=_DECODERS)
        require_few_enough_pixels(image.width, image.height, name)
        ImageOps.exif_transpose(image, in_place=True)
        upright = _to_rgb(image)
    except InvalidInput:
        raise
    except Image.DecompressionBombError:
        raise TooLarge(f"{name} has more than the limit of {MAX_PIXELS:,} pixels.") from None
    except UnidentifiedImageError:
        raise InvalidInput(f"{name} is not a JPEG, PNG, WebP, TIFF or BMP image.") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise InvalidInput(f"{name} is damaged and cannot be decoded ({error}).") from error
    upright.info = {"taken_at": _taken_at(image)}
    return upright


def require_few_enough_pixels(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise TooLarge(f"{name} is {width} x {height}, more than the limit of {MAX_PIXELS:,} pixels.")


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Pillow would clip these at 255. Sensors rarely fill 16 bits, so scale by the bits in use.
        values = np.nan_to_num(np.asarray(image, np.float32)).clip(min=0)
        ceiling = 2.0 ** math.ceil(math.log2(max(float(values.max()), 1 if image.mode == "F" else 256)))
        image = Image.fromarray((values * (256 / ceiling)).clip(max=255).astype(np.uint8))
    return (image.convert("RGBA") if image.has_transparency_data else image).convert("RGB")


def _taken_at(image: Image.Image) -> float | None:
    """Seconds on the camera's own clock."""
    exif = image.getexif().get_ifd(ExifTags.IFD.Exif)
    try:
        moment = datetime.strptime(exif[ExifTags.Base.DateTimeOriginal], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC)
        return moment.timestamp() + float(f"0.{exif.get(ExifTags.Base.SubsecTimeOriginal, '').strip()}0")
    except (KeyError, ValueError, TypeError, AttributeError):
        return None


def network_pixels(image: Image.Image) -> Pixels:
    """(height, width, 3), scaled to one area whatever the camera. The server and the device both use this."""
    scale = math.sqrt(_NETWORK_PIXELS / (image.width * image.height))
    longest = _NETWORK_PIXELS // _MIN_NETWORK_SIDE
    width, height = (min(max(round(side * scale), _MIN_NETWORK_SIDE), longest) for side in image.size)
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=2))


def image_bytes(image: Image.Image, kind: Literal["png", "jpeg"]) -> bytes:
    buffer = io.BytesIO()
    if kind == "png":
        image.save(buffer, "PNG", compress_level=1)
    else:
        image.save(buffer, "JPEG", quality=95, subsampling=0)
    return buffer.getvalue()
