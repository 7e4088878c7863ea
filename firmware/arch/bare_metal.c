#include "bare_metal.h"

#include "hil/harness.h"
#include "hil/port.h"

static void construct(void) {
  for (void (**next)(void) = hil_constructors_start; next < hil_constructors_end; next++) (*next)();
}

void hil_start(void) {
  const uint32_t *source = hil_data_load;
  for (uint32_t *word = hil_data_start; word < hil_data_end; word++) *word = *source++;
  for (uint32_t *word = hil_bss_start; word < hil_bss_end; word++) *word = 0;
  hil_port_init();
  hil_before_serving(construct);
  hil_serve(hil_arena_start, (size_t)(hil_arena_end - hil_arena_start));
}

hil_stack hil_port_stack(void) { return (hil_stack){hil_stack_low, hil_stack_high}; }
