"""A set of `images/` beside `masks/`."""

from functools import partial
from pathlib import Path

from crackline.images import ImageError, by_stem, list_images, read_grey, read_mask, read_size
from crackline_calibration.labels.labelled import Labelled, Picture, group_of

STEM_ENDINGS = ("", "_mask", "-mask", "_label", "_gt", "_GT")
MAX_CRACK_SHARE = 0.9  # Any more is a mask of black on white.


def _read(image: Path, mask: Path) -> Picture:
    crack = read_mask(mask)
    if crack.mean() > MAX_CRACK_SHARE:
        raise ImageError(mask, "marks nearly everything as crack; sound road must be black")
    return Picture(read_grey(image), crack)


def open_masks(folder: Path) -> list[Labelled]:
    images, masks = (by_stem(list_images(folder / part)) for part in ("images", "masks"))
    items = []
    for stem, image in images.items():
        mask = next((masks[stem + end] for end in STEM_ENDINGS if stem + end in masks), None)
        if mask is None:
            raise ImageError(image, f"has no mask in {folder / 'masks'}")
        if read_size(image) != read_size(mask):
            raise ImageError(mask, f"is not the size of {image}")
        items.append(Labelled(str(image), group_of(image), partial(_read, image, mask)))
    return items
