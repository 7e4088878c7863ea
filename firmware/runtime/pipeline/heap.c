// The heap and the console of an image with no operating system, for newlib and picolibc.
#include "bare_metal.h"
#include "hil/harness.h"
#include "hil/port.h"
#include "pipeline.h"

// The heap starts where the arena does, and may be in use before the runtime is set up.
static uint8_t *end = hil_arena_start, *highest = hil_arena_start, *limit = hil_arena_end;

uint8_t *hil_heap_end(uint8_t *arena) {
  (void)arena;
  return end;
}

void hil_heap_limit(uint8_t *address) { limit = address; }

size_t hil_runtime_heap_used(void) { return (size_t)(highest - hil_arena_start); }

#if __STDC_HOSTED__
#include <malloc.h>
#include <stdio.h>

#ifdef __PICOLIBC__
// _sbrk sets this, so that an image that never allocates has none of malloc's code or variables.
static struct mallinfo (*describe_heap)(void);

static size_t freed_bytes(void) { return describe_heap ? describe_heap().fordblks : 0; }
#else
// This is newlib-nano's list, which C functions are linked with. Its mallinfo would add variables
// of its own to their RAM.
extern __attribute__((weak)) struct chunk {
  size_t bytes;
  const struct chunk *next;
} *__malloc_free_list;

static size_t freed_bytes(void) {
  size_t bytes = 0;
  if (!&__malloc_free_list) return 0;
  for (const struct chunk *own = __malloc_free_list; own; own = own->next) bytes += own->bytes;
  return bytes;
}
#endif

size_t hil_runtime_heap_live(void) { return (size_t)(end - hil_arena_start) - freed_bytes(); }

// A full heap ends the run, because code that gets NULL may go on and give a wrong figure.
void *_sbrk(ptrdiff_t increment) {
  if (increment > limit - end) {
    hil_report_fault("out_of_heap", 0, 0, 0, 0);
    for (;;) continue;
  }
#ifdef __PICOLIBC__
  describe_heap = mallinfo;
#endif
  end += increment;
  if (end > highest) highest = end;
  return end - increment;
}

void _exit(int status) {
  hil_report_fault("call_of_exit", 0, 0, (uint32_t)status, 0);
  for (;;) continue;
}

#ifdef __PICOLIBC__
void *sbrk(ptrdiff_t increment) { return _sbrk(increment); }

static int put(char character, FILE *file) {
  (void)file;
  hil_port_write((uint8_t)character);
  return (uint8_t)character;
}

static FILE console = FDEV_SETUP_STREAM(put, NULL, NULL, _FDEV_SETUP_WRITE);
FILE *const stdout = &console, *const stderr = &console;
#else
int _write(int file, const char *text, int bytes) {
  (void)file;
  for (int at = 0; at < bytes; at++) hil_port_write((uint8_t)text[at]);
  return bytes;
}
#endif

#endif
