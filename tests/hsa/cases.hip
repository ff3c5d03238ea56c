// HSA, as a program sees it. The cases hold on any machine of two linked GPUs of one kind.
// Expected answers are those of ROCr's source and the HSA specification. HSA_CODE names kernels.hip's code object.
#include "cases/failures.h"
#include "cases/images.h"
#include "cases/memory.h"
#include "cases/order.h"
#include "cases/queues.h"
#include "cases/sharing.h"
#include "cases/signals.h"
#include "cases/system.h"
