// Planted bugs, each with a corrected twin. It builds for HIP, and with `nvcc -x cu` for CUDA.
// usage: planted --list | planted CASE bug|fixed
// A comment `<- CASE` marks each line that the case's report must name.
#include "planted/harness.h"

#include "planted/bounds.h"
#include "planted/calls.h"
#include "planted/global_races.h"
#include "planted/hardware.h"
#include "planted/lifetimes.h"
#include "planted/order.h"
#include "planted/order_with_host.h"
#include "planted/races.h"
#include "planted/reach.h"
#include "planted/shuffles.h"
#include "planted/uninitialised.h"
#include "planted/waits.h"

int main(int count, char** words) { return run_named(count, words); }
