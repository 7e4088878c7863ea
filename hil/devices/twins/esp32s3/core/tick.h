// An RTOS's tick runs as on the chip, but is no part of the work that it interrupts. Its handler
// takes some hundred instructions, which would show in a short count or not as chance has it. So
// CCOUNT is set back by them afterwards, and the callers' registers that the handler has spilled
// are in the register file again, which saves the underflows. The stack that it has used is painted
// again, or else the measured depth would depend on where it fell. Every other interrupt counts.
#pragma once

#include "core/op.h"

// Is called before the core enters the handler of a tick at this level.
void begin_tick(cpu *core, unsigned level);
// Is called when the instruction `o` has changed PS, and the core goes on at `next_pc`.
void end_tick_if_over(cpu *core, const op *o, uint32_t next_pc);
