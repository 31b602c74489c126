"""Prints cracks as a running survey finds them, until Ctrl-C. It needs only pyzmq.

Usage: python examples/subscriber.py SOCKETS, the folder that the `sockets` setting names.

The feed drops what a subscriber is too slow for, so the survey's database is the record.
"""

import json
import sys
from contextlib import suppress

import zmq


def main(sockets: str) -> None:
    feed = zmq.Context().socket(zmq.SUB)
    feed.connect(f"ipc://{sockets}/live")  # It waits for the daemon, and follows its restarts.
    feed.subscribe(b"")
    while True:
        message = json.loads(feed.recv())
        if message["type"] != "overlay":
            continue
        for crack in message["cracks"]:
            print(
                "{chainage_m:.2f} m, {across_m:.2f} m from the left: "
                "{length_m:.2f} m long, {width_mm:.1f} mm wide".format(**crack),
                flush=True,
            )
        for gap in message["gaps"]:
            print("{lines} lines were not inspected: {cause}".format(**gap), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with suppress(KeyboardInterrupt):
        main(sys.argv[1])
