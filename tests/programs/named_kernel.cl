// One kernel, called NAME, with LDS_WORDS of LDS, some scratch and many registers.

__kernel void NAME(__global int* out, int index) {
  volatile __local int tile[LDS_WORDS];
  volatile int spilled[20];
  tile[index] = spilled[index];
  __asm__ volatile("" ::: "v41", "s37", "a9");
  *out = tile[0];
}
