// The model's input tensors, seen as one run of bytes. Only valid once the runtime is set up.
#pragma once

#include <stdint.h>

// Stores one byte. Offsets must arrive in order, from 0; those past the end are dropped.
void hil_inputs_store(uint32_t offset, uint8_t byte);

// Fills the inputs as hil.models.seeded does on the host.
void hil_inputs_seed(uint32_t seed);

uint32_t hil_inputs_crc(void);
