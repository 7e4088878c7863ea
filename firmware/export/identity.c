// The identity of an image that your own build makes. hil finds the text of hil_build_id in the
// linked image and writes a digest of the image over it, so leave that text as it is.
#include "hil/harness.h"

const char hil_build_id[48] = "unstamped-hil-build-id";
const char hil_board_name[48] = "own";
const char hil_runtime_name[48] = "own";
