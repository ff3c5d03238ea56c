// What Debian's LLVM asks of a newer glibc, and of compression libraries that anygpu has no use for.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

// Zero, "there may be other threads", is always safe.
char __libc_single_threaded;

uint32_t arc4random(void) {
  uint32_t number;
  if (getentropy(&number, sizeof number) != 0) abort();
  return number;
}

#define REFUSED(name)                                                    \
  void name(void) {                                                      \
    fputs("anygpu: its own copy of LLVM lacks " #name "\n", stderr);     \
    abort();                                                             \
  }

// Only LLVM's reports of memory use call it.
REFUSED(mallinfo2)

// These serve compressed sections and profiles.
REFUSED(compress2)
REFUSED(compressBound)
REFUSED(crc32)
REFUSED(uncompress)
REFUSED(ZSTD_CCtx_setParameter)
REFUSED(ZSTD_compress2)
REFUSED(ZSTD_compressBound)
REFUSED(ZSTD_createCCtx)
REFUSED(ZSTD_freeCCtx)
REFUSED(ZSTD_isError)
