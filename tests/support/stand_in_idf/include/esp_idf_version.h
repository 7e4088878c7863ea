#include "sdkconfig.h"
