"""The host's side of the harness: one method a command, with failures put in words."""

import base64
import re
import secrets
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np

from hil.devices.device import Device
from hil.devices.protocols.channel import (
    Channel,
    CpuFaultError,
    DamagingLinkError,
    DeviceResetError,
)
from hil.devices.protocols.costs import Costs, costs_in
from hil.devices.protocols.harness_errors import (
    NoMarkerError,
    StackOverflowError,
    StateLostError,
    UnknownCommandError,
    WrongFirmwareError,
    check_for_wraps,
    error_of,
    overflow_advice,
)
from hil.errors import FarmError, InputError, NoAnswerError, SubjectError
from hil.images.elf import constant_sections, locate
from hil.images.image import Image
from hil.logs.cleaning import clean
from hil.logs.diagnosis import diagnose
from hil.logs.records import Record, Reply, encode_input, other_text, split_evenly
from hil.models.model import Array, Model, Tensor
from hil.models.seeded import LATENCY_SEED, seeded_input
from hil.system.process import last_lines
from hil.units import Unit

HELLO_TIMEOUT = 20.0
MEMORY_TIMEOUT = 10.0
DEFAULT_TIMEOUT = 60.0
_UNUSED_SEED = 1 << 31

_UNFINISHED = re.compile(r"^\.+|(@(hil.*|hi?)?|^h(il?)?)\Z", re.MULTILINE)
"""Signs of life, and the start of a record or of the prompt."""

_GARBAGE, _MUCH_GARBAGE = re.compile(rb"[\x80-\xff]"), 16

_FAILURES = {
    "init_failed": "the runtime cannot set the model up.",
    "invoke_failed": "the inference failed.",
}

_OWN_TIMER = "give the firmware hil_port_timer_start and hil_port_timer_stop"
_FAULTS = {
    "out_of_heap": (
        "does not fit: the heap has filled the RAM. Look for memory that is never freed."
    ),
    "own_stack_overflow": (
        "crashed: stack overflow. Raise HIL_STACK_BYTES, which is 8192 unless you set it: write "
        "set(HIL_STACK_BYTES 32768) before the harness's add_subdirectory."
    ),
    "no_stack": (
        "the firmware calls hil_serve, but has no hil_port_stack. Call hil_serve_runtime in its "
        "place, which brings a stack."
    ),
    "too_many_tensors": "hil_input and hil_output take 8 tensors each. Implement hil/runtime.h.",
    "null_tensor": "hil_input_at or hil_output_at got a null pointer. Set the model up first.",
    "masked_interrupts": (
        "the time cannot be counted: interrupts were masked for so long that SysTick may have "
        f"wrapped unseen, and this core has no cycle counter. Leave them on, or {_OWN_TIMER}."
    ),
    "no_vtor": (
        "the time cannot be counted: it is over 16 million cycles, and this core has neither a "
        f"cycle counter nor a VTOR. For so long an inference, {_OWN_TIMER}."
    ),
    "systick_disturbed": (
        "the time cannot be counted: the measured code sets SysTick up anew, or the core has none. "
        f"Leave SysTick alone, or {_OWN_TIMER}."
    ),
    "dwt_disturbed": (
        "the time cannot be counted: the measured code resets or stops the DWT's cycle counter, or "
        f"masks interrupts for a billion cycles. Leave both alone, or {_OWN_TIMER}."
    ),
}
"""The faults that the firmware itself finds, by their kind."""


class Harness:
    """A connection to the firmware on a device. This is what the `device` fixture gives."""

    def __init__(
        self,
        device: Device,
        image: Image,
        timeout: float = DEFAULT_TIMEOUT,
        log: bytearray | None = None,
    ) -> None:
        self.device = device
        self.image = image
        self.model = image.model
        """The one of the image's models that the commands act on."""
        self.log = bytearray() if log is None else log
        self.clock_hz = 0
        self.was_loaded = True
        """False if the device had the image already."""
        self.facts: dict[str, str] = {}
        """What the port says about its set-up, such as caches."""
        self.timeout = timeout
        self.arena = (0, 0)
        """How many bytes of the arena the runtime uses, and how many there are."""
        self.heap_bytes = 0
        self.temporary_bytes = 0
        """What an inference takes of the arena, beyond what the runtime has said that it uses."""
        self.parts = 0
        """In how many parts each sample is measured: none, one for the whole, or each stage."""
        self.costs: Costs = costs_in([])
        """Those of the last command's inferences. The host and earlier harnesses give none."""
        self.set_up: tuple[int, Costs] | None = None
        """The ticks of the constructors and of `init`, and the cost of a reset."""
        self.first_calls: list[int] = []
        """The ticks of the first inference after each set-up."""
        self.varies = False
        """Whether another input comes before each one that is timed on the seeded input."""
        self.has_declined = False
        """Whether the runtime turned the last command down, and so left the firmware sound."""
        self._spare = 0
        self._channel = Channel(device, self.log)
        self._inputs: list[Record] = []

    @property
    def retries(self) -> int:
        return self._channel.retries

    def forget(self) -> None:
        """Empty the log, so that a long errand does not reach its limit."""
        self._channel.forget()

    def hello(self, timeout: float = HELLO_TIMEOUT) -> None:
        """Prove that this very image is running, and running now."""
        nonce = secrets.token_hex(8)
        fields: dict[str, object] = {"nonce": nonce, "unit": self.image.unit or self.device.unit}
        if self.device.counts_per_tick > 1:
            fields["step"] = self.device.counts_per_tick
        reply = self._ask("hello", lambda: fields, timeout)
        facts = dict(reply[1].fields)
        build, board, runtime = (facts.pop(key, "none") for key in ("build", "board", "runtime"))
        if build != self.image.build_id:
            raise WrongFirmwareError(
                f"wrong firmware: the device runs build {build} ({board}, {runtime}), "
                f"not {self.image.build_id}."
            )
        if facts.pop("nonce", None) != nonce:
            raise WrongFirmwareError("wrong firmware: the answer does not echo the host's nonce.")
        facts.pop("unit", None)
        self.clock_hz = int(facts.pop("clock_hz"))
        self.facts = facts

    def is_intact(self) -> bool:
        """Say whether the device's code and constants are the image's, to the last word."""
        assert self.image.elf is not None
        for address, data in constant_sections(self.image.elf).items():
            words = len(data) // 4
            reply = self._ask("memory", partial(dict, address=address, words=words), MEMORY_TIMEOUT)
            if reply[1].number("crc") != zlib.crc32(data[: 4 * words]):
                return False
        return True

    def spin(self, count: int) -> int:
        return self._ask("spin", lambda: {"count": count})[1].number("ticks")

    def echo(self, content: bytes) -> bytes:
        """Have the device send the bytes back. It does so only before `init`."""
        reply = self._ask("echo", lambda: {"bytes": len(content), "data": encode_input(content)})
        return base64.b64decode(reply[1].fields["data"])

    def describe(self) -> Reply:
        """Set the runtime up, and return what it says of its tensors and its memory, unchecked."""
        return self._ask("init", dict)

    def init(self, arena_bytes: int | None = None) -> None:
        """Set the runtime up, in all of the arena or in just so many bytes of it."""
        reply = self._ask("init", lambda: {} if arena_bytes is None else {"arena": arena_bytes})
        arena = next(record for record in reply if record.kind == "arena")
        self.arena = arena.number("used"), arena.number("capacity")
        self._act_on(self.image.model, reply)
        times = next(record for record in reply if record.kind == "init")
        if "early" in times.fields:
            self.set_up = times.number("early") + times.number("ticks"), costs_in(reply)

    def select(self, index: int) -> None:
        """Turn to another model of the image. The image's own is 0, and those beside it follow."""
        models = self.image.model, *self.image.model.beside
        self._act_on(models[index], self._ask("select", lambda: {"model": index}))

    def _act_on(self, model: Model, reply: Reply) -> None:
        self.model, self._inputs = model, [record for record in reply if record.kind == "input"]
        self._check_sizes("inputs", [r.number("bytes") for r in self._inputs], model.inputs)

    def run(self, warmup: int, count: int) -> list[int]:
        """Time inferences on the fixed seeded input."""
        start, retries = time.monotonic(), self.retries
        reply = self._ask("run", lambda: self._seeded(warmup=warmup, count=count))
        seconds = time.monotonic() - start
        self.heap_bytes = sum(record.number("used") for record in reply if record.kind == "heap")
        self.temporary_bytes = sum(x.number("temporary") for x in reply if x.kind == "arena")
        self.costs = costs_in(reply)
        if self.device.unit is Unit.CYCLES and not self.varies and self.retries == retries:
            check_for_wraps(self.costs.ticks.tolist(), seconds, self.clock_hz)
        return [record.number("ticks") for record in reply if record.kind == "run"]

    def repeat(self, count: int) -> Costs:
        """Measure more inferences on that input, which are no part of the latency."""
        return costs_in(self._ask("repeat", lambda: self._seeded(count=count)))

    def measure(self, content: bytes, keep_state: bool = False) -> Costs:
        """Return what one inference costs, without its outputs."""
        options = {"parts": max(self.parts, 1), "quiet": 1, "keep_state": int(keep_state)}
        return costs_in(self._ask("infer", lambda: options | self._deliver(content)))

    def warm_up_for(self, content: bytes | None) -> None:
        """Run the inference that goes before `run_once`. Given inputs follow other ones."""
        self.run_once(content and seeded_input(self.model, _UNUSED_SEED))

    def run_once(self, content: bytes | None) -> None:
        """Run one inference under the stopwatch, on these inputs or else on the seeded one."""
        if content is None:
            self.run(0, 1)
        else:
            self.measure(content)

    def _seeded(self, **fields: int) -> dict[str, int]:
        return {"seed": LATENCY_SEED, **fields, **({"vary": 1} if self.varies else {})}

    def rest_marker(self, pulse: int = 0) -> None:
        """Make the marker pin an output: low, or high if windows will be marked by pulses.

        The device also runs one inference, to learn whether that writes over its inputs.
        """
        self._ask("window", lambda: {"seed": LATENCY_SEED, "pulse": pulse})

    def window(
        self,
        count: int,
        *,
        settle: int = 0,
        pulse: int = 0,
        renew: bool = False,
        timeout: float = 0,
    ) -> int:
        """Run inferences between two edges of the marker pin, and return the ticks of them all.

        `settle` and `pulse` are rounds of the busy loop: before the window, and within each pulse.
        With `renew`, the state and any spoilt inputs are made anew between the inferences.
        """
        fields = self._seeded(id=1 + secrets.randbelow(1 << 30), count=count)
        fields |= {"settle": settle, "pulse": pulse, "renew": int(renew)}
        return self._ask("window", lambda: fields, self.timeout + timeout)[1].number("ticks")

    def time_stages(self, count: int) -> None:
        self._ask("stages", lambda: self._seeded(count=count))

    def time_layers(self) -> None:
        self._ask("layers", self._seeded)

    def layer_checksums(self, content: bytes, sample: int) -> dict[int, int]:
        """Return the CRC of each layer's output, where the runtime can reach it."""
        reply = self._ask("layers", lambda: {"sample": sample, **self._deliver(content)})
        layers = [record for record in reply if record.kind == "layer" and "crc" in record.fields]
        return {record.number("index"): record.number("crc") for record in layers}

    def layer_outputs(self, content: bytes, shown: int | Literal["all"]) -> dict[int, bytes]:
        """Return the output of one layer by its index. Only the host can show them all."""
        reply = self._ask("layers", lambda: {"sample": 0, "show": shown, **self._deliver(content)})
        layers = [record for record in reply if "data" in record.fields]
        return {r.number("index"): base64.b64decode(r.fields["data"]) for r in layers}

    def layer_output(self, content: bytes, layer: int) -> bytes:
        return self.layer_outputs(content, layer).get(layer, b"")

    def infer_bytes(
        self, content: bytes, sample: int | None = 0, keep_state: bool = False
    ) -> list[bytes]:
        """Run one inference. `content` has each input's bytes, and the log calls it `sample`."""
        options = {} if sample is None else {"sample": sample}
        options |= {"keep_state": 1} if keep_state else {}
        options |= {"parts": self.parts} if self.parts else {}
        retries = self.retries
        reply = self._ask("infer", lambda: options | self._deliver(content))
        if keep_state and self.retries != retries:
            raise StateLostError
        self.costs = costs_in(reply)
        outputs = [base64.b64decode(r.fields["data"]) for r in reply if r.kind == "output"]
        self._check_sizes("outputs", [len(data) for data in outputs], self.model.sent)
        return outputs

    def reserve(self, size: int) -> bool:
        """Take bytes of the arena for batches, after which inputs come only in those.

        Return False if the firmware is a copy of an earlier harness, which has no batches.
        """
        try:
            reply = self._ask("reserve", lambda: {"bytes": size})
        except UnknownCommandError:
            return False
        self._spare = next(record for record in reply if record.kind == "spare").number("address")
        self.first_calls += costs_in(reply).ticks.tolist()
        return True

    def release(self) -> None:
        """Give back what was reserved, if anything was, so that single inputs are taken again."""
        if self._spare and self.set_up:
            self.reserve(0)
        elif self._spare:
            self._spare = 0
            self.init()
            self.infer_bytes(seeded_input(self.model, LATENCY_SEED), None)

    def infer_batch(
        self, contents: Sequence[bytes], first: int, **place: int
    ) -> list[tuple[bytes, ...]]:
        """Run an inference on each content, which the log numbers from `first`.

        Within one recording, `place` has the `step` of the first content, and `keep_state`.
        """
        content, count, tensors = b"".join(contents), len(contents), self.model.sent

        def fields() -> dict[str, object]:
            head = {"sample": first, "count": count, **place, "crc": zlib.crc32(content)}
            head |= {"parts": self.parts} if self.parts else {}
            is_there = self.device.write_memory(self._spare, content)
            return {**head, **({} if is_there else {"data": encode_input(content)})}

        reply = self._ask("batch", fields, beats=count + 1)
        self.costs = costs_in(reply)
        joined = [base64.b64decode(r.fields["data"]) for r in reply if r.kind == "output"]
        self._check_sizes("outputs", [len(data) // count for data in joined], tensors)
        return list(zip(*(split_evenly(data, count) for data in joined), strict=True))

    @staticmethod
    def _check_sizes(what: str, sizes: list[int], tensors: Sequence[Tensor]) -> None:
        if sizes != (expected := [tensor.nbytes for tensor in tensors]):
            raise SubjectError(
                f"the {what} have {sizes} bytes, where the model's have {expected}. "
                "If the runtime is a library, its headers or defines do not match it."
            )

    def infer(self, *inputs: Array, keep_state: bool = False) -> list[Array]:
        """Run one inference on arrays of the model's own input types, and return its outputs."""
        model = self.model
        given = [(np.asarray(array).dtype, np.size(array)) for array in inputs]
        if given != [(tensor.dtype, tensor.size) for tensor in model.inputs]:
            raise InputError(f"the model takes {', '.join(map(str, model.inputs))}.")
        content = b"".join(np.asarray(array).tobytes() for array in inputs)
        outputs = self.infer_bytes(content, keep_state=keep_state)
        return [tensor.view(data) for tensor, data in zip(model.outputs, outputs, strict=False)]

    def _deliver(self, content: bytes) -> dict[str, object]:
        """Put the inputs in place, or else return them as a field."""
        rest = content
        for record in self._inputs:
            size = record.number("bytes")
            if not self.device.write_memory(record.number("address"), rest[:size]):
                return {"crc": zlib.crc32(content), "data": encode_input(content)}
            rest = rest[size:]
        return {"crc": zlib.crc32(content)}

    def _ask(
        self,
        verb: str,
        fields: Callable[[], Mapping[str, object]],
        timeout: float | None = None,
        beats: int = 0,
    ) -> Reply:
        # From the start of the line, which may be the first letters of the last prompt.
        start = self.log.rfind(b"\n") + 1
        self.has_declined = False
        try:
            reply = self._channel.ask(verb, fields, timeout or self.timeout, beats)
        except CpuFaultError as fault:
            if fault.record.fields["kind"] == "stack_overflow":
                message = self._describe_overflow(fault.record)
                raise StackOverflowError(message + self._said(start)) from None
            raise SubjectError(self._describe_fault(fault.record) + self._said(start)) from None
        except (NoAnswerError, DeviceResetError) as error:
            self._raise_what_it_said(start)
            if isinstance(error, DeviceResetError):
                raise
            if verb == "hello" and len(_GARBAGE.findall(self.log, start)) >= _MUCH_GARBAGE:
                raise DamagingLinkError(
                    "the serial link damages bytes: `hello` gets only garbage. Check the port's "
                    "clock, or lower the baud rate."
                ) from None
            raise NoAnswerError(f"hang: {error}{self._whereabouts()}.{self._said(start)}") from None
        cause = reply[-1].fields.get("cause")
        self.has_declined = cause in _FAILURES
        if verb != "hello":
            self._raise_what_it_said(start)
        if cause == "init_failed" and self.image.arena_bytes and len(reply) > 2:
            needed, capacity = self.image.arena_bytes, reply[-2].number("capacity")
            raise SubjectError(
                f"does not fit: the arena needs {needed - capacity:,} bytes more than the "
                f"{capacity:,} that are free."
            )
        if cause == "overrun":
            raise SubjectError(self._describe_overrun(reply))
        if cause in _FAILURES:
            raise SubjectError(_FAILURES[cause] + self._said(start))
        if cause == "state_lost":
            raise StateLostError
        if cause == "set_up_already":
            raise FarmError("the firmware has not started anew: its model is still set up.")
        if cause:
            kinds = {"unknown_command": UnknownCommandError, "no_marker": NoMarkerError}
            raise kinds.get(cause, FarmError)(f"the firmware refused `{verb}`: {cause}.")
        return reply

    def _raise_what_it_said(self, start: int) -> None:
        """Raise for trouble that a ROM or an operating system printed beside the records."""
        if finding := diagnose(clean(other_text(bytes(self.log[start:])).encode())):
            raise error_of(finding, self.image) from None

    def _said(self, start: int) -> str:
        text = other_text(bytes(self.log[max(start, len(self.log) - 8192) :]))
        return last_lines(_UNFINISHED.sub("", text))

    def _locate(self, address: int | None) -> str | None:
        return locate(self.image.elf, address) if self.image.elf and address else None

    def _whereabouts(self) -> str:
        place = self._locate(self.device.program_counter())
        return f"; the core is in {place}" if place else ""

    def _describe_overrun(self, reply: Reply) -> str:
        record = next((x for x in reply if x.fields.get("figure") == "overrun"), None)
        if record is None:
            return "an inference wrote outside its own memory."
        buffer, index = record.number("index"), record.number("tensor")
        stage = self.model.chain[max(buffer - 1, 0)]
        side, tensor = (
            ("output", stage.outputs[index]) if buffer else ("input", stage.inputs[index])
        )
        name = stage.model.code.function if stage.model.code else stage.model.name
        return (
            f"`{name}` wrote past the end of its {side} {index}, by {record.number('value'):,} "
            f"bytes or more. That is declared as {tensor}, which has {tensor.nbytes:,} bytes."
        )

    def _describe_overflow(self, record: Record) -> str:
        place = self._locate(record.number("pc"))
        return f"crashed: stack overflow{overflow_advice(self.image, place)}"

    def _describe_fault(self, record: Record) -> str:
        if record.fields["kind"] in _FAULTS:
            return _FAULTS[record.fields["kind"]]
        text = f"crashed: {record.fields['kind'].replace('_', ' ')}"
        if address := record.number("address"):
            text += f" at address {address:#010x}"
        if place := self._locate(record.number("pc")):
            return f"{text} in {place}."
        # A return address is that of the instruction after the call.
        if caller := self._locate(max(record.number("caller") - 2, 0)):
            if not record.number("pc") and record.fields["kind"] in ("abort", "failed_assertion"):
                return f"{text} in {caller}."
            return f"{text} with the PC at {record.fields['pc']}, called from {caller}."
        return f"{text}."
