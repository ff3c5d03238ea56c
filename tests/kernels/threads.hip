// What one thread does by itself: branch, call, address memory and learn where it is.
#include "threads/addresses.h"
#include "threads/arguments.h"
#include "threads/branches.h"
#include "threads/calls.h"
#include "threads/private_memory.h"
#include "threads/slices.h"
#include "threads/strides.h"
#include "threads/usual_waves.h"
