#include "stacks/python/codes.h"

#include <string_view>

#include "spool/events.h"
#include "stacks/catalog.h"

namespace rocproxy::stacks::python {
namespace {

// Together they fit in an event. Lines beyond the end of a table that is cut are unknown.
constexpr size_t kMostCharacters = 4096;
constexpr size_t kMostTableBytes = size_t{192} * 1024;

constinit Catalog known_codes;  // a key is a PythonCode without its number, and then its text

struct String {
  std::string_view bytes;
  uint8_t width;  // of a character
};

String string_at(const Layout& layout, uintptr_t object) {
  constexpr uint32_t kWidth = 7;
  constexpr uint32_t kCompact = 8;
  constexpr uint32_t kAscii = 16;
  const uint32_t state = load<uint32_t>(object + layout.string_state) >> layout.string_kind_bit;
  uintptr_t data = object + layout.string_ascii_data;
  if ((state & (kCompact | kAscii)) != (kCompact | kAscii)) {
    data = object + layout.string_other_data;
    if ((state & kCompact) == 0) data = load(data);  // a subclass of str
  }
  const size_t length = std::min(load(object + layout.string_length), kMostCharacters);
  const auto width = static_cast<uint8_t>(state & kWidth);
  return {{reinterpret_cast<const char*>(data), length * width}, width};
}

uint32_t describe_code(const Layout& layout, uintptr_t code) {
  const String file = string_at(layout, load(code + layout.code_file));
  const String name = string_at(layout, load(code + layout.code_name));
  const uintptr_t bytes = load(code + layout.code_line_table);
  const std::string_view table(reinterpret_cast<const char*>(bytes + layout.bytes_data),
                               std::min(load(bytes + layout.bytes_size), kMostTableBytes));
  spool::PythonCode event{.code = 0,
                          .first_line = load<int32_t>(code + layout.code_first_line),
                          .file_bytes = static_cast<uint32_t>(file.bytes.size()),
                          .name_bytes = static_cast<uint32_t>(name.bytes.size()),
                          .table_bytes = static_cast<uint32_t>(table.size()),
                          .file_width = file.width,
                          .name_width = name.width,
                          .minor = static_cast<uint16_t>(layout.minor)};
  const size_t words =
      (sizeof event + file.bytes.size() + name.bytes.size() + table.size() + 3) / 4;
  const auto key = try_allocate<uint32_t>(words);
  if (!key) return 0;
  std::memcpy(key.get(), &event, sizeof event);
  char* const text = reinterpret_cast<char*>(key.get()) + sizeof event;
  char* end = text;
  for (const auto part : {file.bytes, name.bytes, table}) end = std::ranges::copy(part, end).out;
  return known_codes.number({key.get(), words}, [&](uint32_t number) {
    event.code = number;
    spool::write_event(spool::EventKind::kPythonCode, event, {text, end});
  });
}

using Destructor = void (*)(uintptr_t object);

std::atomic<Destructor> original_destructor{nullptr};
uintptr_t wrapped_type = 0;

void destroy_code(uintptr_t code) {
  Codes::deaths_at(code).fetch_add(1, kRelaxed);
  original_destructor.load()(code);
}

}  // namespace

void count_deaths_of_code(const Interpreter& interpreter) noexcept {
  constexpr uint32_t kDestructorAfterType = 40;  // tp_dealloc
  const uintptr_t type = interpreter.code_type;
  const auto slot = shared(
      *reinterpret_cast<Destructor*>(type + interpreter.layout.object_type + kDestructorAfterType));
  // Another tool may have wrapped our function since, and the two must not call each other.
  if (type == wrapped_type && slot.load() != original_destructor.load()) return;
  wrapped_type = type;
  original_destructor.store(slot.load());
  slot.store(destroy_code);
}

uint32_t Codes::learn(const Interpreter& interpreter, uintptr_t code) noexcept {
  if (load(code + interpreter.layout.object_type) != interpreter.code_type) return kNotCode;
  const PreserveErrno preserve_errno;
  if (used_ == std::size(known_) / 4 * 3) clear();
  Known& known = slot_of(code);
  if (known.code == 0) ++used_;
  known = {code, describe_code(interpreter.layout, code), deaths_at(code).load(kRelaxed)};
  return known.number;
}

void Codes::clear() noexcept {
  std::ranges::fill(known_, Known{});
  used_ = 0;
}

void forget_codes() noexcept { known_codes.forget(); }

}  // namespace rocproxy::stacks::python
