// What the threads of a wave or a block do together.
#include "groups/accumulators.h"
#include "groups/atomics.h"
#include "groups/lanes.h"
#include "groups/matrices.h"
#include "groups/shared_memory.h"
#include "groups/tiles.h"
