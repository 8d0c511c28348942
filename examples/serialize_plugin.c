// Makes each packet wait for all earlier ones on its queue, and fence memory for the whole system.
// If a wrong result goes away under this plugin, look for a missing barrier or fence.
//
//   include=$(python -c 'import rocproxy; print(rocproxy.include_dir())')
//   cc -shared -fPIC -I"$include" serialize_plugin.c -o serialize.so
//   rocproxy trace --plugin serialize.so -- ./app

#include <rocproxy/plugin.h>

enum {
  BARRIER = 1 << 8,
  SCOPES = 3 << 9 | 3 << 11,  // acquire and release
  SYSTEM_SCOPES = 2 << 9 | 2 << 11,
};

static void serialize(const rocproxy_submission* submission, rocproxy_packet* packet) {
  (void)submission;
  packet->header = (uint16_t)((packet->header & ~SCOPES) | SYSTEM_SCOPES | BARRIER);
}

ROCPROXY_PLUGIN("serialize", 0, serialize);
