#include "core/tick.h"

#include <string.h>

#include "core/exceptions.h"
#include "core/memory.h"

// The word with which firmware/harness/meter.c fills the unused stack.
#define PAINT 0x5AC3A53Cu
// A handler's frame lies below the stack pointer, and spilled registers below that of each caller.
enum { HANDLER_WORDS = 128, SPILLED_WORDS = 12, QUADS = 16 };

// What each core was doing when its tick came.
static struct interruption {
  uint64_t cycle;
  uint32_t pc, window_base, window_start, a[16], registers[64];
  // The addresses of the painted words that the handler may write over.
  uint32_t painted[HANDLER_WORDS + QUADS * SPILLED_WORDS], painted_count;
} interrupted[2];

static void note_paint_below(struct interruption *before, uint32_t stack_pointer, unsigned words) {
  for (uint32_t address = stack_pointer & ~3u; words; words--) {
    const uint32_t *word = (const uint32_t *)memory_at(address -= 4);
    if (word && *word == PAINT) before->painted[before->painted_count++] = address;
  }
}

static void note_paint(struct interruption *before) {
  before->painted_count = 0;
  note_paint_below(before, before->a[1], HANDLER_WORDS);
  for (unsigned distance = 1; distance < QUADS; distance++) {
    unsigned quad = (before->window_base + distance) % QUADS;
    if (!(before->window_start >> quad & 1)) continue;
    bool is_in_window = 4 * distance < COUNT_OF(before->a);
    uint32_t pointer = is_in_window ? before->a[4 * distance + 1] : before->registers[4 * quad + 1];
    note_paint_below(before, pointer, SPILLED_WORDS);
  }
}

void begin_tick(cpu *core, unsigned level) {
  if (core->tick_level) return;
  core->tick_level = level;
  struct interruption *before = &interrupted[core->index];
  before->cycle = cycles_of(core);
  before->pc = core->pc;
  before->window_base = core->sr[WINDOWBASE];
  before->window_start = core->sr[WINDOWSTART];
  memcpy(before->a, core->a, sizeof core->a);
  memcpy(before->registers, core->registers, sizeof core->registers);
  note_paint(before);
}

void end_tick_if_over(cpu *core, const op *o, uint32_t next_pc) {
  if (current_level(core) >= core->tick_level) return;
  core->tick_level = 0;
  const struct interruption *before = &interrupted[core->index];
  core->ccount_zero += cycles_before(core, o) + 1 - before->cycle;

  bool is_same_task = next_pc == before->pc && core->a[1] == before->a[1];
  if (!is_same_task) return;
  core->sr[WINDOWBASE] = before->window_base;
  core->sr[WINDOWSTART] = before->window_start;
  memcpy(core->a, before->a, sizeof core->a);
  memcpy(core->registers, before->registers, sizeof core->registers);
  for (unsigned at = 0; at < before->painted_count; at++) {
    uint32_t *word = (uint32_t *)memory_at(before->painted[at]);
    if (word) *word = PAINT;
  }
}
