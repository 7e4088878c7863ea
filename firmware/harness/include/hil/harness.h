// The benchmark harness: it answers the host over the port's UART. See docs/protocol.md.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// The image's identity, which the build defines and the handshake reports.
extern const char hil_build_id[];
extern const char hil_board_name[];
extern const char hil_runtime_name[];

// Runs work that must come before hil_serve, such as constructors, and counts its stack as set-up.
void hil_before_serving(void (*work)(void));
// The same for work that the caller has measured, in the stopwatch's counts and in bytes of stack.
void hil_report_early_work(uint64_t counts, size_t stack_bytes);

// Serves the host for ever. Call hil_port_init first. `arena` is aligned to 16 bytes.
__attribute__((noreturn)) void hil_serve(uint8_t *arena, size_t capacity);

// Tells the host of a CPU fault. `status` and `address` are the architecture's fault registers.
void hil_report_fault(const char *kind, uint32_t pc, uint32_t caller, uint32_t status,
                      uint32_t address);

#ifdef __cplusplus
}
#endif
