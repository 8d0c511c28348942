// A plugin that makes every packet invalid, injects an invalid one, and injects one too many.
// Macros give it other faults.

#include <rocproxy/plugin.h>
#include <stdio.h>

#ifdef VERSION
#undef ROCPROXY_PLUGIN_VERSION
#define ROCPROXY_PLUGIN_VERSION VERSION
#endif
#ifndef INJECTED
#define INJECTED 1
#endif

void undefined_function(void);

__attribute__((constructor)) static void announce(void) { fputs("loaded\n", stderr); }

static void spoil(const rocproxy_submission* submission, rocproxy_packet* packet) {
#ifdef UNRESOLVED
  undefined_function();
#endif
  const rocproxy_packet barrier = {.header = 3};
  packet->header = 1;
  submission->inject(submission, ROCPROXY_BEFORE, packet);
  submission->inject(submission, ROCPROXY_AFTER, &barrier);
  submission->inject(submission, ROCPROXY_AFTER, &barrier);
}

ROCPROXY_PLUGIN("faulty", INJECTED, spoil);
