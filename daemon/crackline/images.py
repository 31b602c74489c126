"""Reads and writes image files."""

import re
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase, BytesIO
from itertools import count
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError
from PIL.PpmImagePlugin import PpmImageFile

from crackline.errors import CracklineError
from crackline_kernels.array import Array

SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm")
MAX_PIXELS = 80_000_000  # Ten standard frames.
_TOO_LARGE = f"is larger than the limit of {MAX_PIXELS:,} pixels"
_FORMATS = ("PPM", "PNG", "JPEG", "BMP", "TIFF")
_SENSOR_BITS = (8, 10, 12, 14, 16)
_FAINTEST_JPEG_MASK = 32  # Marks below this level are lost among the compression's ripples.

ImageFile.MAXBLOCK = 2**20  # In 64 kB steps, a frame trades the GIL 250 times.
# Our own limit is lower, and gives a message.
warnings.simplefilter("ignore", Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")  # Damage gets a message too.


class ImageError(CracklineError):
    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(f"{path}: {cause}")


def _natural_order(path: Path) -> list[str | int]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)]


def list_images(folder: Path) -> list[Path]:
    """Return a folder's images, `frame2` before `frame10`."""
    paths = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
    ]
    if not paths:
        raise CracklineError(f"{folder} holds no images ({', '.join(SUFFIXES)})")
    return sorted(paths, key=_natural_order)


def by_stem(paths: list[Path]) -> dict[str, Path]:
    """Key images by stem, which names their masks and so must be unique."""
    found: dict[str, Path] = {}
    for path in paths:
        if found.setdefault(path.stem, path) != path:
            raise CracklineError(f"{found[path.stem]} and {path} share a name; rename one of them")
    return found


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError as error:
        raise ImageError(path, "is empty, damaged, or not an image") from error
    except Image.DecompressionBombError as error:
        raise ImageError(path, _TOO_LARGE) from error
    except (OSError, ValueError, SyntaxError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ImageError(path, f"cannot be read: {cause}") from error


@contextmanager
def _opened(path: Path, embedded: bytes | None = None) -> Iterator[Image.Image]:
    """Open a file or, if it is given, an image that was embedded in that file."""
    # A file object keeps Pillow from mapping the file, which hides why a short one fails.
    with ExitStack() as stack:
        with _explained(path):
            file = stack.enter_context(path.open("rb")) if embedded is None else BytesIO(embedded)
            image = Image.open(file, formats=_FORMATS)
        yield stack.enter_context(image)


def _bare_pixels(image: ImageFile.ImageFile) -> Array:
    """An 8-bit PGM needs no decoding, and Pillow would copy it three times."""
    assert isinstance(image.fp, BufferedIOBase)
    pixels = np.empty((image.height, image.width), np.uint8)
    image.fp.seek(image.tile[0][2])
    if image.fp.readinto(pixels.data) < pixels.size:
        raise OSError("image file is truncated")
    return pixels


def _decoded(image: Image.Image, path: Path) -> Array:
    if image.width * image.height > MAX_PIXELS:
        raise ImageError(path, _TOO_LARGE)
    if image.mode == "F":
        raise ImageError(path, "holds floating-point pixels; save it with 8 or 16 bits")
    with _explained(path):
        if isinstance(image, PpmImageFile) and image.mode == "L" and image.tile[0][0] == "raw":
            return _bare_pixels(image)
        grey = image.mode == "L" or image.mode.startswith("I")
        return np.asarray(image if grey else image.convert("L"))


def read_size(path: Path) -> tuple[int, int]:
    """Return (height, width) without decoding the pixels."""
    with _opened(path) as image:
        return image.height, image.width


def _only_page(image: Image.Image, path: Path) -> Array:
    if image.format == "TIFF" and getattr(image, "is_animated", False):
        raise ImageError(path, "has several pages; replay it as a drive of its own")
    return _decoded(image, path)


def read_pages(path: Path) -> Iterator[Array | ImageError]:
    """Yield each page, or what is wrong with it. A page that cannot be found is the last."""
    with _opened(path) as image:
        for page in count():
            try:
                with _explained(path):
                    image.seek(page)
            except EOFError:
                return
            except ImageError as error:
                yield error
                return
            try:
                yield _decoded(image, path)
            except ImageError as error:
                yield error


class GreyReader:
    """Reads images from one camera as 8-bit grey.

    A 16-bit file seldom says how many bits the sensor filled, so that is the most seen so far:
    a dark frame then stays dark.
    """

    def __init__(self) -> None:
        self._bits = 8

    def read(self, path: Path) -> Array:
        with _opened(path) as image:
            return self.to_8_bits(_only_page(image, path), path)

    def to_8_bits(self, pixels: Array, path: Path) -> Array:
        if pixels.dtype == np.uint8:
            return pixels
        if pixels.max() >= 2 ** _SENSOR_BITS[-1] or pixels.min() < 0:
            raise ImageError(path, "holds values beyond 16 bits")
        # A percentile, so that one hot pixel does not darken the rest.
        used = max(self._bits, int(np.percentile(pixels[::7, ::3], 99.9)).bit_length())
        self._bits = min(bits for bits in _SENSOR_BITS if bits >= used)
        return np.asarray(np.minimum(pixels >> (self._bits - 8), 255), np.uint8)


def read_grey(path: Path) -> Array:
    return GreyReader().read(path)


def read_upright(path: Path, embedded: bytes | None = None) -> Array:
    """Read an image turned as its EXIF data says, which is how labelling tools show it."""
    with _opened(path, embedded) as image:
        pixels = _only_page(image, path)
        with _explained(path):
            if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
                pixels = _decoded(ImageOps.exif_transpose(image) or image, path)
    return GreyReader().to_8_bits(pixels, path)


def read_mask(path: Path, embedded: bytes | None = None) -> Array:
    """Non-zero is marked. JPEG leaves ripples beside a mark, so there it takes half the peak."""
    with _opened(path, embedded) as image:
        pixels = _only_page(image, path)
        if image.format != "JPEG":
            return pixels > 0
    if 0 < pixels.max() < _FAINTEST_JPEG_MASK:
        raise ImageError(path, "is too faint a mask to survive JPEG; save it as PNG")
    return np.asarray(pixels > pixels.max() // 2)


def write_png(path: Path, image: Array) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
