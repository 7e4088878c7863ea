"""A serial port behind which a twin's exact counts become those of a noisy chip."""

import contextlib
import os
import random
import re
import select
import threading
import time

from hil.devices.links.link import open_link, pseudo_terminal
from hil.logs.records import encode_record, find_records

CLOCK_HZ = 64_000_000
_SPIN = re.compile(rb"!hil1 (\d+) spin count=(\d+)")


class NoisySilicon:
    """Each inference has 0.3% of noise and each boot 0.2%, unless `offsets` names the next ones."""

    def __init__(self, seed=0):
        self.offsets = []
        self._rng, self._boot, self._stop = random.Random(seed), 1, threading.Event()

    @contextlib.contextmanager
    def in_front_of(self, port):
        with open_link(str(port)) as link, pseudo_terminal() as (end, path):
            carriers = [threading.Thread(target=f, args=(end, link)) for f in (self._to, self._fro)]
            for carrier in carriers:
                carrier.start()
            try:
                yield path
            finally:
                self._stop.set()
                for carrier in carriers:
                    carrier.join()

    def _to(self, end, link):
        """The busy loop that checks the clock is answered here, in real time."""
        while not self._stop.is_set():
            if not select.select([end], [], [], 0.05)[0]:
                continue
            if not (spin := _SPIN.search(data := os.read(end, 65536))):
                link.write(data)
                continue
            exchange, ticks = int(spin[1]), 4 * int(spin[2])
            time.sleep(ticks / CLOCK_HZ)
            reply = [("begin", {"verb": "spin"}), ("spin", {"ticks": ticks}), ("done", {})]
            os.write(end, b"".join(encode_record(exchange, at, *r) for at, r in enumerate(reply)))

    def _fro(self, end, link):
        text = b""
        while not self._stop.is_set():
            *lines, text = (text + link.read()).split(b"\n")
            for line in lines:
                os.write(end, self._disturbed(line + b"\n"))

    def _disturbed(self, line):
        record = next(find_records(line), None)
        if record and record.kind == "boot":
            self._boot = 1 + (self.offsets.pop(0) if self.offsets else self._rng.gauss(0, 0.002))
        if not (record and record.kind == "run"):
            return line
        factor = self._boot * self._rng.gauss(1, 0.003)
        return encode_record(*record[:3], {"ticks": round(record.number("ticks") * factor)})
