// A library with one frame, named NAME and FRAME bytes large. Every build has the same code size,
// so that one can take another's addresses with a different rule for finding the caller.
__attribute__((noinline)) static void NAME(void (*send)(unsigned), unsigned grid) {
  volatile char room[FRAME];
  room[0] = 0;
  send(grid);
  (void)room[0];
}

void enter(void (*send)(unsigned), unsigned grid) { NAME(send, grid); }
