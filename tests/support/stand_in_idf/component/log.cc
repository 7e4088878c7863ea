// The real component defines these two as well, and its objects for them get linked.
#include "tflm.h"

extern "C" void DebugLog() {}
extern "C" void DebugVsnprintf() {}
void MicroPrintf(const char *, ...) {}
