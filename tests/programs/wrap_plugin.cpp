// A plugin for plugin_scenes.cpp. Before each dispatch it injects a copy that carries what the
// callback was told. It sets the barrier bit of every second, and follows every third with a
// barrier.

#include <rocproxy/plugin.h>

#include <bit>
#include <cerrno>

#include "hsa_program.h"

namespace {

constexpr uint16_t kAsksForEcho = 32;  // as a workgroup size

void wrap(const rocproxy_submission* submission, rocproxy_packet* packet) {
  errno = EDOM;
  if ((packet->header & 0xff) != HSA_PACKET_TYPE_KERNEL_DISPATCH) return;
  auto* queue = static_cast<hsa_queue_t*>(submission->queue);
  auto marker = std::bit_cast<hsa_kernel_dispatch_packet_t>(*packet);
  if (marker.workgroup_size_x == kAsksForEcho) {
    program::submit(queue, program::dispatch(marker.kernel_object, 7));
  }
  if (submission->index % 3 == 0) {
    const auto after = std::bit_cast<rocproxy_packet>(program::barrier());
    submission->inject(submission, ROCPROXY_AFTER, &after);
  }
  marker.completion_signal = {};
  marker.grid_size_y = submission->index + 1;
  marker.grid_size_z = queue->id + 1;
  marker.reserved2 = submission->tid;
  const auto before = std::bit_cast<rocproxy_packet>(marker);
  submission->inject(submission, ROCPROXY_BEFORE, &before);
  if (submission->index % 2 == 0) packet->header |= 1 << HSA_PACKET_HEADER_BARRIER;
}

}  // namespace

ROCPROXY_PLUGIN("wrap", 2, wrap);
