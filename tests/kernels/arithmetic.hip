// Operations on values, one lane at a time.
#include "arithmetic/floats.h"
#include "arithmetic/integers.h"
#include "arithmetic/library.h"
#include "arithmetic/narrow_floats.h"
#include "arithmetic/packed.h"
