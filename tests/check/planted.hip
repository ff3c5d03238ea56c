// Planted bugs, each with a corrected twin. It builds for HIP, and with `nvcc -x cu` for CUDA.
// usage: planted --list | planted CASE bug|fixed
// A comment `<- CASE` marks each line that the case's report must name.
#include "planted/harness.h"

#include "planted/bounds.h"
#include "planted/calls.h"
#include "planted/lifetimes.h"
#include "planted/races.h"
#include "planted/reach.h"
#include "planted/uninitialised.h"

int main(int count, char** words) {
  for (const Case& one : cases()) {
    if (count == 2 && !strcmp(words[1], "--list")) printf("%s %s\n", one.name, one.kind);
    if (count == 3 && !strcmp(words[1], one.name)) return run(strcmp(words[2], "bug") ? one.fixed : one.bug);
  }
  return count == 2 ? 0 : 2;
}
