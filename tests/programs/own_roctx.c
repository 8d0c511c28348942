// A program's own ROCTx library, since Debian 12 packages none. Its handles are unlike the shim's,
// and it says which of them it is given back.
#include <stdint.h>
#include <stdio.h>

static __thread int depth;
static uint64_t handle = 7000;

void roctxMarkA(const char* name) { fprintf(stderr, "mark %s\n", name); }
int roctxRangePushA(const char* name) { return depth++; }
int roctxRangePop(void) { return depth > 0 ? --depth : -2; }
uint64_t roctxRangeStartA(const char* name) { return handle--; }
void roctxRangeStop(uint64_t stopped) { fprintf(stderr, "stop %lu\n", stopped); }
