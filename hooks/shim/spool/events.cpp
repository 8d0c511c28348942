#include "spool/events.h"

#include <algorithm>
#include <cstring>

#include "base/guest.h"
#include "spool/writer.h"

namespace rocproxy::spool {
namespace {

struct Events {
  Mutex mutex;
  Writer writer;
  uint32_t chunk_bytes = 0;  // of the chunk that was opened last
};

constinit Events events;

// A process that never starts the runtime writes only a few anchors and facts, for which a small
// chunk will do. Any other takes a whole one at once, before packets can use up the room.
bool make_room(EventKind kind, size_t bytes) {
  const bool suits_small = kind == EventKind::kAnchor || kind == EventKind::kFact;
  const bool suits_current = suits_small || events.chunk_bytes == kChunkBytes;
  if (suits_current && events.writer.has_room(bytes)) return true;
  const bool is_small = suits_small && events.chunk_bytes == 0 && bytes <= kSmallChunkBytes;
  const uint32_t chunk_bytes = is_small ? kSmallChunkBytes : kChunkBytes;
  Chunk label{};
  label.kind = ChunkKind::kEvents;
  if (bytes > chunk_bytes || !events.writer.advance(label, chunk_bytes)) return false;
  events.chunk_bytes = chunk_bytes;
  return true;
}

}  // namespace

void write_event(EventKind kind, std::span<const std::byte> payload, std::string_view text,
                 uint64_t ticks) {
  const size_t bytes = (sizeof(Event) + payload.size() + text.size() + 7) & ~size_t{7};
  const Lock lock(events.mutex);
  if (!lock || !make_room(kind, bytes)) {
    count_lost_event();
    return;
  }
  const Event event{kind, static_cast<uint32_t>(bytes), static_cast<uint32_t>(text.size()), 0,
                    ticks};
  std::byte* out = events.writer.take(bytes);
  std::memcpy(out, &event, sizeof event);
  out = std::ranges::copy(payload, out + sizeof event).out;
  std::ranges::copy(std::as_bytes(std::span(text)), out);
  events.writer.commit();
}

void write_anchor(const clock::Reading& reading) {
  write_event(EventKind::kAnchor, std::as_bytes(std::span(&reading.anchor, 1)), {}, reading.ticks);
}

void forget_events() { events = {}; }

}  // namespace rocproxy::spool
