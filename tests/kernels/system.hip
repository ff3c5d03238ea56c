// What takes the runtime's help: waiting, variables, services of the host, and failures.
#include "system/failures.h"
#include "system/progress.h"
#include "system/services.h"
#include "system/variables.h"
