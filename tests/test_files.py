"""Image files and folders of frames, as people have them."""

import numpy as np
import pytest
from PIL import Image

from crackline.images import ImageError, read_grey
from crackline.sources import Missing
from crackline.sources.folder import FolderSource
from helpers import save_frames, sound_road

GREY = sound_road(60, 80)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("a.PNG", Image.fromarray(GREY)),
        ("a.bmp", Image.fromarray(GREY).convert("RGB")),
        ("é ü.png", Image.fromarray(GREY).convert("RGBA")),
        ("a.png", Image.fromarray(GREY).convert("P")),
        ("a.tif", Image.fromarray(GREY.astype(np.uint16) << 4)),
        ("a.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("a.pgm", Image.fromarray(GREY.astype(np.uint16) << 2)),
    ],
)
def test_each_form_gives_the_same_grey(tmp_path, name, image):
    image.save(tmp_path / name)
    np.testing.assert_array_equal(read_grey(tmp_path / name), GREY)


@pytest.mark.parametrize("suffix", ["pgm", "png", "jpg", "bmp", "tif"])
@pytest.mark.parametrize("share", [0, 0.001, 0.6])
def test_a_truncated_file_is_named(tmp_path, suffix, share):
    path = tmp_path / f"cut.{suffix}"
    Image.fromarray(GREY).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(ImageError, match=rf"cut\.{suffix}: .*(runcated|damaged|EOF)"):
        read_grey(path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [10_000, 900_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    (tmp_path / "huge.pgm").write_text(f"P5 {side} {side} 255\n")
    with pytest.raises(ImageError, match="larger than the limit"):
        read_grey(tmp_path / "huge.pgm")


def contents(folder, files):
    for name, (height, width) in files.items():
        Image.fromarray(GREY[:height, :width]).save(folder / f"{name}.png")
    buffers = FolderSource(folder).items()
    return [
        (each.cause, each.lines) if isinstance(each, Missing) else len(each) for each in buffers
    ]


def heights(*lines):
    return {n: (height, 80) for n, height in enumerate(lines)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (heights(20, 50, 50, 50, 7), [20, 50, 50, 50, 7]),
        (heights(50, 50, 30, 50), [50, 50, ("wrong_size", 50), 50]),
        (heights(50, 30, 50), [50, ("wrong_size", 50), 50]),
        (heights(20, 50, 31, 44, 7), [20, 50, 31, 44, 7]),
        ({0: (9, 9), 1: (50, 80), 2: (50, 80)}, [("wrong_size", 50), 50, 50]),
        (dict.fromkeys(["f9", "f10", "f13"], (50, 80)), [50, 50, ("missing", 100), 50]),
        (dict.fromkeys([0, 2000, 6000], (50, 80)), [50, 50, ("missing", 50), 50]),
        (heights(20, 20, 20, 60), [20, 20, 20, ("wrong_size", 20)]),
        (dict.fromkeys(["f0_t10", "f1_t82", "f3_t225"], (50, 80)), [50, 50, ("missing", 50), 50]),
        (dict.fromkeys([1072, 1143, 1216], (50, 80)), [50, 50, 50]),
    ],
)
def test_a_folder_keeps_every_line_in_place(tmp_path, files, expected):
    assert contents(tmp_path, files) == expected


def test_order_is_natural_and_stray_files_are_ignored(tmp_path):
    save_frames(tmp_path, GREY, lines=5)
    (tmp_path / "Thumbs.db").touch()
    (tmp_path / "._frame1.pgm").touch()
    np.testing.assert_array_equal(np.vstack(list(FolderSource(tmp_path).items())), GREY)


def test_a_dark_frame_of_a_16_bit_drive_stays_dark(tmp_path):
    save_frames(tmp_path, np.vstack([GREY, GREY.astype(np.uint16) * 257, GREY]), 60, "{}.png")
    assert [frame.any() for frame in FolderSource(tmp_path).items()] == [False, True, False]


def test_a_hot_pixel_does_not_darken_a_12_bit_image(tmp_path):
    deep = sound_road().astype(np.uint16) << 4
    deep[0, 0] = 65535
    Image.fromarray(deep).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read_grey(tmp_path / "a.png")[1:], sound_road()[1:])
