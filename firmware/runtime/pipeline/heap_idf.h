// What the ESP-IDF port does for the pipeline runtime, whose functions share the system's heap.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The cycles that watching the heap has taken so far, which the stopwatch leaves out.
extern volatile uint32_t hil_heap_cycles;

// What is allocated between these two calls counts as the functions'.
void hil_heap_before_constructors(void);
void hil_heap_after_constructors(void);

// Returns how much of a free block the arena is to take. The functions' heap keeps the rest.
size_t hil_heap_arena_share(size_t block_bytes);

// Counts all that is allocated from now on as the functions'. Call it once the arena is allocated
// and the console is up. From then on the system must free nothing, for that would hide their use.
void hil_heap_watch(void);
