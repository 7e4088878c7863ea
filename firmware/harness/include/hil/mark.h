// Lets a function that hil measures name its layers.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

// Begins a layer, which ends at the next mark or when the function returns. Layers of one name are
// added up. In an inference that is timed as a whole, a mark costs a call and a test.
void hil_mark(const char *name);

#ifdef __cplusplus
}
#endif
