// Takes the place of the harness and of a user's function, so that the port can run on the host.
// It prints the arena and the heap's figure. The test defines PIPELINE, CONSTRUCTOR and INFERENCE.
#include <stdio.h>
#include <stdlib.h>

#include "hil/harness.h"
#include "pipeline.h"
#include "sdkconfig.h"

#define KEEP(bytes) heap_caps_malloc(bytes, MALLOC_CAP_8BIT)
#define BORROW(bytes) heap_caps_free(KEEP(bytes))

void let_main_task_end(void);

const hil_pipeline hil_model_pipeline = {PIPELINE};

__attribute__((constructor)) static void construct(void) { CONSTRUCTOR; }

void hil_serve(uint8_t *arena, size_t capacity) {
  hil_heap_end(arena);
  let_main_task_end();
  INFERENCE;
  printf("%zu %zu", capacity, hil_runtime_heap_used());
  exit(0);
}

void hil_report_early_work(uint64_t counts, size_t stack_bytes) { (void)counts, (void)stack_bytes; }

void hil_report_fault(const char *kind, uint32_t pc, uint32_t caller, uint32_t status,
                      uint32_t address) {
  (void)pc, (void)caller, (void)status, (void)address;
  printf("%s", kind);
  exit(0);
}
