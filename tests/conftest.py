"""Only the standard library and pytest may be imported here: `make gpu-check` has little else."""

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="only GPU tests may skip")
    parser.addoption("--require-gpu", action="store_true", help="fail where there is no GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.option.no_skips and not item.get_closest_marker("gpu"):
        report.outcome = "failed"
    return report


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
