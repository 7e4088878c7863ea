// What each inference of a command costs. The host asks for it in `parts`: one for the whole, or
// one for each stage.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The bytes that one part of one inference takes where it is kept.
#define HIL_COST_BYTES 20

// Runs an inference, and keeps the cost of each part at `to`, or with NULL sends it at once. With
// no parts it measures nothing.
bool hil_costs_invoke(size_t parts, uint8_t *to);
// Sends a record for each part of `count` inferences, whose costs follow each other at `from`.
void hil_costs_report(size_t parts, size_t count, const uint8_t *from);
// Runs other work than an inference, and sends its cost.
bool hil_costs_measure(bool (*work)(void));
