// Names the best class, or "unknown" if the model gives that less than half a chance.
#include <stdint.h>

#define CLASSES 12
#define UNKNOWN 11
#define HALF 0

void decision(const int8_t *scores, uint8_t *word) {
  uint8_t best = 0;
  for (uint8_t at = 1; at < CLASSES; at++)
    if (scores[at] > scores[best]) best = at;
  *word = scores[best] >= HALF ? best : UNKNOWN;
}
