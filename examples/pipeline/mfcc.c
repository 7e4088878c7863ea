// Turns 30 ms of sound into the ten coefficients that the keyword model was trained on.
#include <math.h>
#include <stdint.h>

#include "hil/mark.h"

#define WINDOW 480
#define LENGTH 512
#define BINS (LENGTH / 2 + 1)
#define BANDS 40
#define COEFFICIENTS 10
#define PI 3.14159265f
// The quantisation of the model's input.
#define SCALE 0.1241236f
#define ZERO_POINT (-60)

static float hann[WINDOW], cosines[LENGTH / 2], sines[LENGTH / 2], dct[COEFFICIENTS][BANDS];
// Where each bin lies among the bands. The centre of band N is at N + 1.
static float places[BINS];

static float mel(float hertz) { return 1127 * log1pf(hertz / 700); }

void mfcc_set_up(void) {
  for (int at = 0; at < WINDOW; at++) hann[at] = (0.5f - 0.5f * cosf(2 * PI * at / WINDOW)) / 32768;
  for (int at = 0; at < LENGTH / 2; at++) {
    cosines[at] = cosf(2 * PI * at / LENGTH);
    sines[at] = -sinf(2 * PI * at / LENGTH);
  }
  float step = (mel(4000) - mel(20)) / (BANDS + 1);
  for (int at = 0; at < BINS; at++) places[at] = (mel(16000.0f * at / LENGTH) - mel(20)) / step;
  for (int row = 0; row < COEFFICIENTS; row++)
    for (int band = 0; band < BANDS; band++)
      dct[row][band] = 2 * cosf(PI * row * (band + 0.5f) / BANDS) / sqrtf(2 * BANDS);
}

// Takes its input in bit-reversed order.
static void transform(float *real, float *imaginary) {
  for (int half = 1; half < LENGTH; half *= 2) {
    for (int at = 0; at < half; at++) {
      float c = cosines[at * (LENGTH / 2 / half)], s = sines[at * (LENGTH / 2 / half)];
      for (int a = at, b = at + half; a < LENGTH; a += 2 * half, b += 2 * half) {
        float x = c * real[b] - s * imaginary[b], y = s * real[b] + c * imaginary[b];
        real[b] = real[a] - x, imaginary[b] = imaginary[a] - y;
        real[a] += x, imaginary[a] += y;
      }
    }
  }
}

void mfcc(const int16_t *sound, int8_t *coefficients) {
  static float real[LENGTH], imaginary[LENGTH];
  hil_mark("window");
  for (int at = 0, reversed = 0; at < LENGTH; at++) {
    real[reversed] = at < WINDOW ? sound[at] * hann[at] : 0;
    imaginary[at] = 0;
    int bit = LENGTH / 2;
    for (; reversed & bit; bit /= 2) reversed ^= bit;
    reversed |= bit;
  }

  hil_mark("fft");
  transform(real, imaginary);

  hil_mark("mel");
  float bands[BANDS + 2] = {0};
  for (int at = 0; at < BINS && places[at] < BANDS + 1; at++) {
    if (places[at] < 0) continue;
    float size = sqrtf(real[at] * real[at] + imaginary[at] * imaginary[at]);
    int below = (int)places[at];
    bands[below] += size * (below + 1 - places[at]);
    bands[below + 1] += size * (places[at] - below);
  }
  for (int band = 1; band <= BANDS; band++) bands[band] = logf(bands[band] + 1e-6f);

  hil_mark("dct");
  for (int row = 0; row < COEFFICIENTS; row++) {
    float sum = 0;
    for (int band = 0; band < BANDS; band++) sum += dct[row][band] * bands[band + 1];
    coefficients[row] = (int8_t)fminf(fmaxf(roundf(sum / SCALE) + ZERO_POINT, -128), 127);
  }
}
