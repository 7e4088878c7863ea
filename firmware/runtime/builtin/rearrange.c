// Every operator that only moves values. RESHAPE has no pieces: its output is its input's memory.
#include "indexing.h"

void hil_rearrange(const void *parameters, uint8_t *arena) {
  const hil_move *move = parameters;
  int8_t *restrict output = hil_at(arena, move->output);
  for (int32_t at = 0; at < move->fill_bytes; at++) output[at] = (int8_t)move->fill;
  for (int32_t index = 0; index < move->piece_count; index++) {
    const hil_piece *piece = &move->pieces[index];
    const int8_t *input = hil_at(arena, piece->input);
    const int32_t *step = piece->walk.loops[0].step;
    hil_cursor cursor = {.offset = {0, piece->output_offset}};
    do {
      for (int32_t at = 0; at < piece->walk.loops[0].size; at++) {
        output[cursor.offset[1] + at * step[1]] = input[cursor.offset[0] + at * step[0]];
      }
    } while (next_run(&piece->walk, &cursor));
  }
}
