// Measures a call's time and stack.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Finds what the stopwatch itself costs, and returns it. Times below have it taken off.
uint64_t hil_meter_calibrate(void);

// Times `work` and returns its result.
bool hil_meter_time(bool (*work)(void), uint64_t *ticks);

typedef struct {
  uint64_t ticks;
  // The stack that the work took below the harness's own, or all ones if none was left.
  uint32_t stack;
  // The most heap that has been in use since the device started, and what is in use now.
  uint32_t heap, live;
} hil_cost;

// Measures `work` and returns its result. It paints only what the last work had written over.
bool hil_meter_cost(bool (*work)(void), hil_cost *cost);
// Has the whole stack painted the next time.
void hil_meter_distrust_paint(void);
// Turns what the port's stopwatch has counted into ticks, less its own cost.
uint64_t hil_meter_ticks(uint64_t counts);

// Numbers the layers that the runtime reports from 0 again. The output of layer `shown` is sent
// whole.
void hil_meter_first_layer(uint32_t shown);
// Makes the functions for layers do nothing again, so that they cannot disturb the stopwatch.
void hil_meter_last_layer(void);

void hil_meter_paint_stack(void);
// The most stack in use at any time since it was painted.
size_t hil_meter_stack_used(void);
// The stack that the harness itself holds while work that its caller times is running.
size_t hil_meter_own_stack(void);

// How many of the stopwatch's counts make one tick. Some emulators count several an instruction.
void hil_meter_set_step(uint32_t counts);
