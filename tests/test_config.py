from pathlib import Path

import pytest
import yaml

from crackline.config import Config, load_config
from crackline.errors import CracklineError

EXAMPLE = Path(__file__).parents[1] / "config.yaml"


def test_the_example_lists_every_default():
    assert yaml.safe_load(EXAMPLE.read_text()) == Config().model_dump(mode="json")
    assert load_config(EXAMPLE) == Config(surveys=EXAMPLE.with_name("surveys"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("frame_line: 3", "frame_line: unknown key"),
        ("detection: {refined: {sigma: 3}}", "detection.refined.sigma: unknown key"),
        ("detection: {method: best}", "detection.method: .*'refined' or 'paper', not 'best'"),
        ("scale: {along_mm: 0}", "scale.along_mm: .*0.25"),
        ("scale: {along_mm: .nan}", "scale.along_mm"),
        ("scale:\n  along_mm: 1,5", "scale.along_mm: .*number, not '1,5'"),
        ("detection: {paper: {stick_sigma_mm: 99}}", "paper.stick_sigma_mm: .*20"),
        ("camera: {exposure_us: 40}", "camera: exposure_us is 40, but .* allows 30.6"),
        ("camera: {address: 10.0.0}", "camera.address"),
        ("detecton:", "detecton: unknown key"),
        ("workers: yes", "workers: .*integer"),
        ("detection: paper", "detection: should be a section"),
        ("workers: 1\nworkers: 2", "workers is repeated on line 2"),
        ("workers: [", "not valid YAML"),
        ("a: &a [1]\nb: *a", "aliases"),
        ("- 1", "the file: should be a section"),
        pytest.param("#" * 200_000, "larger than the limit", id="huge"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(CracklineError, match=message):
        load_config(tmp_path / "config.yaml")


def test_a_serial_number_stays_as_it_was_typed(tmp_path):
    (tmp_path / "config.yaml").write_text("camera: {serial: 0123}")
    assert load_config(tmp_path / "config.yaml").camera.serial == "0123"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    text = "# Straße\r\nworkers: 3\r\nscale:\r\ndetection:\r\n  models: own\r\n"
    (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
    config = load_config(tmp_path / "config.yaml")
    assert (config.workers, config.detection.models) == (3, tmp_path / "own")
