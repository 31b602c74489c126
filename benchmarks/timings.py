"""Times each office command and page request, on small and on large inputs.

Usage: timings.py [--km 10 100] [--rows export page] [--keep DIR] [--earlier COMMAND]

With --earlier, it times only export and compare, in turns with that command of release 0.4.0.

For each size in km it makes, as a row first needs it:
  plain     a survey of that length, from big_survey.py;
  again     the same file under another name, so that it is checked for itself;
  untidy    the same road with short cracks, and many gaps, events and edits;
  season    for each km, a lane of 0.5 km that was driven twice, and 50 lanes on the route list;
  centreline.geojson  500 segments for each km;
  recorded  a recording of 4 m for each km, of a road 800 px wide.

A process's peak memory counts its parent's, so this one loads none of the product.
"""

import argparse
import json
import os
import re
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import product
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from crackline.survey.database import FILE_NAME, steps_between, writing

BENCHMARKS = Path(__file__).absolute().parent
COMMAND = [sys.executable, "-m", "crackline"]
# Each row is a command or a request. `out` is removed after each.
ROWS = [
    "status plain",
    "status untidy",
    "edit untidy",
    "edit untidy --exclude 12100 12110",
    "edit untidy --undo last",
    "routes import season/routes.csv",
    "routes import centreline.geojson",
    "routes show season",
    "routes show plain untidy --routes season/routes.csv",
    "export plain --out out",
    "export untidy --out out",
    "export plain untidy --out out --routes season/routes.csv",
    "export season --out out",
    "export plain --out out --viewer",
    "compare plain again",
    "compare plain again --out out",
    "offload plain --to out",
    "offload season --to out",
    "offload recorded --to out",
    "reprocess recorded --out out",
    "page /surveys",
    "page /routes",
    "page /review/survey?survey=plain",
    "page /review/survey?survey=untidy",
    "page /review/tile?survey=untidy&tile=500",
    "page /review/step?survey=untidy&line=500000",
    "page /review/picture?survey=recorded&tile=1&shrink=1",
    'page /review/edit?survey=untidy {"type":"sample","size":100,"seed":1}',
    'page /review/edit?survey=untidy {"type":"undo"}',
]
IN_TURNS = ["export plain --out out", "compare plain again"]
INPUTS = ("plain", "again", "untidy", "season", "centreline.geojson", "recorded")
_RECORD = """
import pathlib, sys
from support import helpers
road = helpers.cracked_road(4000).tobytes()
pathlib.Path(sys.argv[1]).write_bytes(road * int(sys.argv[2]))"""


def _python(*arguments, cwd=BENCHMARKS):
    words = [sys.executable, *map(str, arguments)]
    subprocess.run(words, check=True, cwd=cwd, stdout=subprocess.DEVNULL)


def _make_season(folder, km):
    first = folder / "0"
    _python("big_survey.py", first, 0.5)
    for number in range(1, 2 * km):
        copy = shutil.copytree(first, folder / str(number))
        with writing(copy) as database, database:
            database.execute("UPDATE route SET name = ?", (f"L {number // 2}",))
    rows = ["route,direction,lane,section,from (m),to (m),post"]
    for name, sections in {"B 42": 10 * km, **{f"L {n}": 20 for n in range(50 * km)}}.items():
        for start_m in range(12_000, 12_000 + 100 * sections, 100):
            post = f"P{start_m}" * (start_m % 1000 == 0)
            rows.append(f"{name},East,1,S{start_m},{start_m},{start_m + 100},{post}")
    (folder / "routes.csv").write_text("\n".join(rows))


def _make_centreline(path, km):
    def segment(number):
        route, at = divmod(number, 100)
        points = [(8 + route / 100, 50 + (at + n / 10) / 1112) for n in range(11)]
        return {
            "type": "Feature",
            "properties": {"route": f"C {route}", "from_m": 100 * at, "to_m": 100 * at + 100},
            "geometry": {"type": "LineString", "coordinates": points},
        }

    features = [*map(segment, range(500 * km))]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def make(folder, name, km):
    if (made := folder / name).exists():
        return
    if name == "season":
        _make_season(made, km)
    elif name == "centreline.geojson":
        _make_centreline(made, km)
    elif name == "again":
        make(folder, "plain", km)
        shutil.copytree(folder / "plain", made, copy_function=os.link)
    elif name == "recorded":
        _python("-c", _RECORD, raw := folder / "road.raw", km)
        replay = ["replay", raw, "--width", 800, "--record", "--survey", made]
        _python("-m", "crackline", *replay, cwd=folder)
        raw.unlink()
    else:
        _python("big_survey.py", made, km, name)


def as_format_3(folder, km):
    """Return a folder with the same surveys as release 0.4.0 would have stored them."""
    if not (earlier := folder / "earlier").exists():
        shutil.copytree(folder / "plain", earlier / "plain")
        with closing(sqlite3.connect(earlier / "plain" / FILE_NAME)) as database:
            for kind, name in re.findall(r"CREATE (TABLE|VIEW) (\w+)", steps_between(3)):
                database.execute(f"DROP {kind} {name}")
            database.execute("PRAGMA user_version = 3")
        prepare(earlier, km, IN_TURNS)
    return earlier


def time_command(folder, words, command=COMMAND):
    """Return seconds, CPU seconds and the largest process's peak MB."""
    config, began_s = ["--config", "commands.yaml"], time.perf_counter()
    process = subprocess.Popen(
        [*command, *words, *config], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    with process:
        errors = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - began_s
    assert not status, errors
    shutil.rmtree(folder / "out", ignore_errors=True)
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


@contextmanager
def monitor(folder):
    surveys = [name for name in INPUTS if (folder / name / FILE_NAME).exists()]
    words = [*COMMAND, "monitor", *surveys, "--config", "pages.yaml"]
    with psutil.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stdout.readline().split()[-1].rstrip("/")
        finally:
            process.kill()


def time_request(process, url, path, body=None):
    """The peak is the monitor's so far."""
    headers = {"Origin": url, "Content-Type": "application/json"}
    request = Request(url + path, body and body.encode(), headers)
    began_s, began_cpu_s = time.perf_counter(), sum(process.cpu_times()[:2])
    with build_opener(ProxyHandler({})).open(request) as answer:
        answer.read()
    status = Path(f"/proc/{process.pid}/status").read_text().split()
    peak_mb = int(status[status.index("VmHWM:") + 1]) / 1000
    return time.perf_counter() - began_s, sum(process.cpu_times()[:2]) - began_cpu_s, peak_mb


def _inputs_of(row):
    return [name for name in INPUTS if name in row] or ["season"]


def prepare(folder, km, rows):
    folder.mkdir(parents=True, exist_ok=True)
    for name in {name for row in rows for name in _inputs_of(row)}:
        make(folder, name, km)
    (folder / "commands.yaml").write_text(json.dumps({"surveys": "out"}))
    (folder / "pages.yaml").write_text(json.dumps({"surveys": "season", "monitor": {"port": 0}}))


def in_turns(folders, command, runs):
    """Print medians. Those leave out a first run that had to compile."""
    print(
        "| Command | Seconds | Ratio | CPU seconds | Largest process, MB |\n|---|---|---|---|---|"
    )
    for (km, folder), row in product(folders.items(), IN_TURNS):
        releases = (as_format_3(folder, km), [command]), (folder, COMMAND)
        turns = [
            [time_command(where, row.split(), release) for where, release in releases]
            for _ in range(runs)
        ]
        old, new = ([statistics.median(t[n][k] for t in turns) for k in range(3)] for n in (0, 1))
        seconds, cpu, mb = (f"{a:.1f} → {b:.1f}" for a, b in zip(old, new, strict=True))
        print(f"| {row.split()[0]}, {km} km | {seconds} | {old[0] / new[0]:.2f} | {cpu} | {mb} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--km", nargs="+", type=int, default=[1, 10])
    parser.add_argument("--rows", nargs="+", default=[""], help="those that hold any of these")
    parser.add_argument("--keep", type=Path, help="keep the inputs here, for another run")
    parser.add_argument("--earlier", type=os.path.abspath, help="release 0.4.0's `crackline`")
    parser.add_argument("--runs", type=int, default=3, help="of each, with --earlier")
    options = parser.parse_args()
    rows = [row for row in ROWS if any(words in row for words in options.rows)]
    rows = IN_TURNS if options.earlier else rows
    with ExitStack() as stack:
        parent = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folders, monitors = {km: parent.absolute() / f"{km}km" for km in options.km}, {}
        for km, folder in folders.items():
            prepare(folder, km, rows)
        if options.earlier:
            in_turns(folders, options.earlier, options.runs)
            return
        print(" " * 72 + "".join(f"{km:>4} km: s   CPU s    MB" for km in folders))
        for row in rows:
            kind, *words = row.split()
            print(f"{row:<72}", end="")
            for km, folder in folders.items():
                if kind == "page" and km not in monitors:
                    monitors[km] = stack.enter_context(monitor(folder))
                figures = (
                    time_request(*monitors[km], *words)
                    if kind == "page"
                    else time_command(folder, row.split())
                )
                print("{:>10.2f}{:>8.2f}{:>6.0f}".format(*figures), end="", flush=True)
            print()


if __name__ == "__main__":
    main()
