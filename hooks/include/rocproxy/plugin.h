// A rocproxy plugin: a shared library that sees each AQL packet before the GPU does, and may pass
// it, change it or inject others. This header is C99 and C++11, and needs no ROCm.
//
//   static void on_submit(const rocproxy_submission* submission, rocproxy_packet* packet) { ... }
//   ROCPROXY_PLUGIN("my-plugin", 0, on_submit);
//
//   cc -shared -fPIC -I"$(python -c 'import rocproxy; print(rocproxy.include_dir())')" ...
//
// The library is loaded inside hsa_init, so its constructors must not call HSA.
#ifndef ROCPROXY_PLUGIN_H
#define ROCPROXY_PLUGIN_H

// NOLINTBEGIN: the checks are for C++, and this is C
#include <stdbool.h>
#include <stdint.h>

// Rises with any change that a built plugin would notice. rocproxy loads only its own version.
#define ROCPROXY_PLUGIN_VERSION 1

// The most packets that all plugins together may inject for one of the program's.
#define ROCPROXY_MAX_INJECTED 15

// Any AQL packet. To work on one type, memcpy it to and from that type's structure in hsa.h.
typedef struct rocproxy_packet {
  uint16_t header;  // type in bits 0-7, barrier 8, acquire scope 9-10, release scope 11-12
  uint8_t body[54];
  uint64_t completion_signal;
} rocproxy_packet;

typedef enum rocproxy_place { ROCPROXY_BEFORE, ROCPROXY_AFTER } rocproxy_place;

// Where a packet comes from. It is valid until the callback returns.
typedef struct rocproxy_submission {
  void* queue;     // the hsa_queue_t that the program holds
  uint64_t index;  // the packet's index in that queue, as in the trace
  uint32_t tid;    // the thread that reserved its slot, or 0 if that is unknown

  // Sends a copy of `extra` before or after the packet, behind those already put in that place.
  // False, and reported, if its type is INVALID or the plugin has used up `max_injected`.
  bool (*inject)(const struct rocproxy_submission* submission, rocproxy_place place,
                 const rocproxy_packet* extra);
} rocproxy_submission;

typedef struct rocproxy_plugin_info {
  uint32_t version;       // the first field in every version
  uint32_t max_injected;  // for each of the program's packets
  const char* name;

  // `packet` is a private copy, and the GPU gets it as the callback leaves it.
  //
  // Calls for one queue come one at a time and in index order, on any thread. Calls for different
  // queues may overlap. The callback holds up its queue: it may submit packets, but must not wait
  // for the GPU or for room in a ring, create or destroy a queue, or throw.
  void (*on_submit)(const rocproxy_submission* submission, rocproxy_packet* packet);
} rocproxy_plugin_info;

#ifdef __cplusplus
#define ROCPROXY_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define ROCPROXY_EXPORT __attribute__((visibility("default")))
#endif

// Makes the library a plugin. Use it once, at file scope.
#define ROCPROXY_PLUGIN(name, max_injected, on_submit)                                   \
  ROCPROXY_EXPORT const rocproxy_plugin_info rocproxy_plugin = {ROCPROXY_PLUGIN_VERSION, \
                                                                max_injected, name, on_submit}
// NOLINTEND

#endif
