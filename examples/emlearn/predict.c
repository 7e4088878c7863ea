#include <stdint.h>

#include "forest.h"

void predict(const float *pixels, int32_t *digit) { *digit = forest_predict(pixels, 64); }
