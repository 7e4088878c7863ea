// The core's cycle counter.
#pragma once

#include "xtensa.h"

static inline uint32_t esp_cycles(void) { return xtensa_ccount(); }
