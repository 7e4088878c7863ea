"""A program that talks to labgrid's coordinator. Its argument and each line that it prints is JSON.

It holds a place until its input ends, so the place is released however hil ends, SIGKILL included.
Until then, each line of input makes it say the place's resources again.
"""

import asyncio
import contextlib
import json
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

import grpc
from labgrid.remote.client import Error, start_session
from labgrid.remote.generated import labgrid_coordinator_pb2 as messages

from hil.targets.inventory import QUARANTINE_TAG

TIMEOUT = 30
_POLL = 0.5


def _say(**answer: object) -> None:
    with contextlib.suppress(BrokenPipeError):
        os.write(sys.stdout.fileno(), f"{json.dumps(answer)}\n".encode())


def _places(session: Any, tags: dict[str, str]) -> list[tuple[str, str | None, float, str]]:
    return [
        (name, place.acquired, place.changed, place.tags.get(QUARANTINE_TAG, "").replace("_", " "))
        for name, place in sorted(session.places.items())
        if tags.items() <= {**place.tags, "name": name}.items()
    ]


def _filter(session: Any, request: dict[str, Any]) -> dict[str, str] | None:
    """Return the tags to reserve. A filter cannot leave a sick place out, so it may name one."""
    places = _places(session, request["tags"])
    healthy = [name for name, _, _, sick in places if not sick and name not in request["avoid"]]
    if not healthy or len(healthy) == len(places):
        return request["tags"] if healthy else None
    free = [n for n in healthy if not (session.places[n].acquired or session.places[n].reservation)]
    return {"name": (free or healthy)[0]}


async def _hold(session: Any, request: dict[str, Any], ended: asyncio.Event) -> None:
    stub = session.stub
    while not ended.is_set():
        if (wanted := _filter(session, request)) is None:
            _say(places=_places(session, request["tags"]), waits=False)
            return
        filters = {"main": messages.Reservation.Filter(filter=wanted)}
        made = await stub.CreateReservation(
            messages.CreateReservationRequest(filters=filters), timeout=TIMEOUT
        )
        state, token = made.reservation, made.reservation.token
        try:
            while not (state.allocations or ended.is_set()) and _filter(session, request) == wanted:
                _say(places=_places(session, request["tags"]), waits=True)
                await asyncio.sleep(_POLL)
                poll = messages.PollReservationRequest(token=token)
                state = (await stub.PollReservation(poll, timeout=TIMEOUT)).reservation
            await session.sync_with_coordinator()
            name = state.allocations.get("main")
            if name and not session.places[name].tags.get(QUARANTINE_TAG):
                await _use(session, name, ended)
        finally:
            cancel = messages.CancelReservationRequest(token=token)
            await stub.CancelReservation(cancel, timeout=TIMEOUT)


def _say_resources(session: Any, name: str) -> None:
    """Print the place's current resources. Those of an exporter that has gone are missing."""
    resources = {}
    with contextlib.suppress(Error, KeyError):
        resources = session.get_target_resources(session.places[name])
    found = [{**r.args, "name": k[0], "cls": r.cls, "avail": r.avail} for k, r in resources.items()]
    _say(place=name, resources=found)


def _listen(ended: asyncio.Event, asked: Callable[[], None]) -> None:
    loop = asyncio.get_running_loop()

    def read() -> None:
        if os.read(sys.stdin.fileno(), 1):
            asked()
        else:
            loop.remove_reader(sys.stdin)
            ended.set()

    loop.add_reader(sys.stdin, read)


async def _use(session: Any, name: str, ended: asyncio.Event) -> None:
    await session.stub.AcquirePlace(messages.AcquirePlaceRequest(placename=name), timeout=TIMEOUT)
    try:
        await session.sync_with_coordinator()
        _say_resources(session, name)
        _listen(ended, lambda: _say_resources(session, name))
        await ended.wait()
    finally:
        owner = f"{session.gethostname()}/{session.getuser()}"
        release = messages.ReleasePlaceRequest(placename=name, fromuser=owner)
        await session.stub.ReleasePlace(release, timeout=TIMEOUT, wait_for_ready=True)


async def _serve(session: Any, request: dict[str, Any]) -> None:
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    if request["verb"] == "list":
        _say(places=_places(session, request["tags"]))
    elif request["verb"] == "tag":
        change = messages.SetPlaceTagsRequest(placename=request["place"], tags=request["tags"])
        await session.stub.SetPlaceTags(change, timeout=TIMEOUT)
        _say()
    else:
        _listen(ended, lambda: None)
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, ended.set)
        await _hold(session, request, ended)
    await session.stop()


def main() -> None:
    request = json.loads(sys.argv[1])
    try:
        session = start_session(request["coordinator"])
        session.loop.run_until_complete(_serve(session, request))
    except grpc.aio.AioRpcError as error:
        _say(error=error.details())
    except Error as error:
        _say(error=str(error))


if __name__ == "__main__":
    main()
