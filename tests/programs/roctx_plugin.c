// A library that is linked against ROCTx, and uses it as soon as it is loaded.
#include <stdint.h>

void roctxMarkA(const char*);
int roctxRangePushA(const char*);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char*);
void roctxRangeStop(uint64_t);

static int (*volatile pop)(void) =
    roctxRangePop;  // the loader fills it in, even if binding is lazy

__attribute__((constructor)) static void loaded(void) { roctxMarkA("loaded"); }

int work(const char* name) {
  const int level = roctxRangePushA(name);
  roctxRangeStop(roctxRangeStartA("inner"));
  pop();
  return level;
}
