#include "stacks/python/codes.h"

#include <string_view>

#include "spool/events.h"

namespace rocproxy::stacks::python {
namespace {

// Together they fit in an event. Lines beyond the end of a table that is cut are unknown.
constexpr size_t kMostCharacters = 4096;
constexpr size_t kMostTableBytes = 192 * 1024;

constinit Catalog known_codes;  // a key is a PythonCode without its number, and then its text

struct String {
  std::string_view bytes;
  uint8_t width;  // of a character
};

[[gnu::always_inline]] inline String string_at(const Layout& layout, uintptr_t object) {
  constexpr uint32_t kWidth = 7;
  constexpr uint32_t kCompact = 8;
  constexpr uint32_t kAscii = 16;
  const uint32_t state = load<uint32_t>(object + layout.string_state) >> layout.string_kind_bit;
  uintptr_t data = object + layout.string_ascii_data;
  if ((state & (kCompact | kAscii)) != (kCompact | kAscii)) [[unlikely]] {
    data = object + layout.string_other_data;
    if ((state & kCompact) == 0) data = load(data);  // a subclass of str
  }
  const size_t length = std::min(load(object + layout.string_length), kMostCharacters);
  const auto width = static_cast<uint8_t>(state & kWidth);
  return {{reinterpret_cast<const char*>(data), length * width}, width};
}

struct Content {
  String file;
  String name;
  std::string_view table;
  int32_t first_line;

  [[gnu::always_inline]] Content(const Layout& layout, uintptr_t code)
      : file(string_at(layout, load(code + layout.code_file))),
        name(string_at(layout, load(code + layout.code_name))),
        first_line(load<int32_t>(code + layout.code_first_line)) {
    const uintptr_t bytes = load(code + layout.code_line_table);
    table = {reinterpret_cast<const char*>(bytes + layout.bytes_data),
             std::min(load(bytes + layout.bytes_size), kMostTableBytes)};
  }

  [[nodiscard]] bool equals(Catalog::Key key) const {
    const auto& known = *reinterpret_cast<const spool::PythonCode*>(key.data());
    const auto* text = reinterpret_cast<const char*>(&known + 1);
    return known.first_line == first_line && known.file_width == file.width &&
           known.name_width == name.width &&
           file.bytes == std::string_view(text, known.file_bytes) &&
           name.bytes == std::string_view(text + known.file_bytes, known.name_bytes) &&
           table == std::string_view(text + known.file_bytes + known.name_bytes, known.table_bytes);
  }
};

const Catalog::Node* describe(const Content& content, uint32_t minor) {
  spool::PythonCode event{.code = 0,
                          .first_line = content.first_line,
                          .file_bytes = static_cast<uint32_t>(content.file.bytes.size()),
                          .name_bytes = static_cast<uint32_t>(content.name.bytes.size()),
                          .table_bytes = static_cast<uint32_t>(content.table.size()),
                          .file_width = content.file.width,
                          .name_width = content.name.width,
                          .minor = static_cast<uint16_t>(minor)};
  const size_t words =
      (sizeof event + event.file_bytes + event.name_bytes + event.table_bytes + 3) / 4;
  const auto key = try_allocate<uint32_t>(words);
  if (!key) return nullptr;
  std::memcpy(key.get(), &event, sizeof event);
  char* const text = reinterpret_cast<char*>(key.get()) + sizeof event;
  char* end = text;
  for (const auto part : {content.file.bytes, content.name.bytes, content.table}) {
    end = std::ranges::copy(part, end).out;
  }
  return known_codes.node({key.get(), words}, [&](uint32_t number) {
    event.code = number;
    spool::write_event(spool::EventKind::kPythonCode, event, {text, end});
  });
}

}  // namespace

inline Codes::Hint& Codes::slot_of(uintptr_t code) noexcept {
  size_t slot = hash(code, kSlotBits);
  while (hints_[slot].code != code && hints_[slot].code != 0) slot = (slot + 1) % std::size(hints_);
  return hints_[slot];
}

uint32_t Codes::number(const Layout& layout, uintptr_t code) noexcept {
  const Catalog::Node* hinted = slot_of(code).content;
  if (hinted != nullptr && Content(layout, code).equals(hinted->key())) [[likely]] {
    return hinted->number;
  }
  return learn(layout, code);
}

uint32_t Codes::learn(const Layout& layout, uintptr_t code) noexcept {
  const PreserveErrno preserve_errno;
  const Catalog::Node* content = describe(Content(layout, code), layout.minor);
  if (content == nullptr) return 0;
  if (used_ == std::size(hints_) / 4 * 3) {
    std::ranges::fill(hints_, Hint{});
    used_ = 0;
  }
  Hint& hint = slot_of(code);
  if (hint.code == 0) ++used_;
  hint = {code, content};
  return content->number;
}

void forget_codes() noexcept { known_codes.forget(); }

}  // namespace rocproxy::stacks::python
