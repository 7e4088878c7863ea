// What the ESP-IDF port does for the pipeline runtime, whose functions share the system's heap.
#pragma once

#include <stddef.h>

// Returns how much of a free block the arena is to take. The functions' heap keeps the rest.
size_t hil_heap_arena_share(size_t block_bytes);

// Counts all that is allocated from now on as the functions'. Call it once the arena is allocated
// and the console is up. From then on the system must free nothing, for that would hide their use.
void hil_heap_watch(void);
