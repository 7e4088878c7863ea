#include "kernels.h"

static void run(const hil_block *block, uint8_t *arena) {
  for (int32_t at = 0; at < block->count; at++) {
    block->calls[at].kernel(block->calls[at].parameters, arena);
  }
}

void hil_while(const void *parameters, uint8_t *arena) {
  const hil_loop *loop = parameters;
  const bool *proceed = hil_at(arena, loop->proceed);
  run(&loop->entry, arena);
  for (run(&loop->condition, arena); *proceed; run(&loop->condition, arena))
    run(&loop->body, arena);
}
