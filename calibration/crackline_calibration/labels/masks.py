"""A set of `images/` beside `masks/`."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from unicodedata import normalize

from crackline.images import ImageError, by_stem, list_images, read_grey, read_mask, read_size
from crackline_calibration.labels.labelled import Labelled, Picture, group_of

STEM_ENDINGS = ("", "_mask", "-mask", "_label", "_gt")
MAX_CRACK_SHARE = 0.9  # Any more is a mask of black on white.


def _read(image: Path, mask: Path) -> Picture:
    crack = read_mask(mask)
    if crack.mean() > MAX_CRACK_SHARE:
        raise ImageError(mask, "marks nearly everything as crack; sound road must be black")
    return Picture(read_grey(image), crack)


def _plain(name: str) -> str:
    """Windows takes no notice of letter case, and macOS spells accents in its own way."""
    return normalize("NFC", name).casefold()


def _mask_of(image: Path, masks: dict[str, list[Path]]) -> Path | None:
    for stem in (*(image.stem + ending for ending in STEM_ENDINGS), image.name):
        if alike := masks.get(_plain(stem)):
            return next((mask for mask in alike if mask.stem == stem), alike[0])
    return None


def open_masks(folder: Path) -> list[Labelled]:
    masks, items = defaultdict[str, list[Path]](list), []
    for stem, path in by_stem(list_images(folder / "masks")).items():
        masks[_plain(stem)].append(path)
    for image in by_stem(list_images(folder / "images")).values():
        if not (mask := _mask_of(image, masks)):
            raise ImageError(image, f"has no mask in {folder / 'masks'}")
        if (size := read_size(image)) != (own := read_size(mask)):
            turned = ", but is on its side; a photograph's EXIF turn counts" * (size == own[::-1])
            raise ImageError(mask, f"is not the size of {image}{turned}")
        items.append(Labelled(str(image), group_of(image), partial(_read, image, mask)))
    return items
