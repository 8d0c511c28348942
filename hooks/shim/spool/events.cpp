#include "spool/events.h"

#include <algorithm>
#include <cstring>

#include "guest.h"
#include "spool/writer.h"

namespace rocproxy::spool {
namespace {

struct Events {
  Mutex mutex;
  Writer writer;
};

constinit Events events;

bool make_room(size_t bytes) {
  Chunk label{};
  label.kind = ChunkKind::kEvents;
  return bytes <= kChunkBytes && (events.writer.has_room(bytes) || events.writer.advance(label));
}

}  // namespace

void write_event(EventKind kind, std::span<const std::byte> payload, std::string_view text,
                 uint64_t ticks) {
  const size_t bytes = (sizeof(Event) + payload.size() + text.size() + 7) & ~size_t{7};
  const Lock lock(events.mutex);
  if (!lock || !make_room(bytes)) {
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
