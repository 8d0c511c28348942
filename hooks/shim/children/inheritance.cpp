#include "children/inheritance.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <cstring>

#include "base/guest.h"
#include "children/text.h"

namespace rocproxy::children {
namespace {

using std::string_view;

constexpr string_view kOurPrefix = "ROCPROXY_";
constexpr string_view kGivenPrefix = "ROCPROXY_GIVEN_";
constexpr string_view kLaunch = "ROCPROXY_LAUNCH";
constexpr string_view kSpool = "ROCPROXY_SPOOL";
// For each of our libraries, the descriptor through which it was preloaded, or 0.
constexpr string_view kBorrowed = "ROCPROXY_BORROWED";
constexpr string_view kSwitches[] = {"HSA_TOOLS_ROCPROFILER_V1_TOOLS", "DEBUG_CLR_DIRECT_DOORBELL"};
constexpr string_view kPreload = "LD_PRELOAD";
constexpr string_view kTools = "HSA_TOOLS_LIB";
constexpr string_view kAsanOptions = "ASAN_OPTIONS";
constexpr string_view kAsanOption = "verify_asan_link_order";
// The loader remembers a library by this name after the descriptor is closed. The dot keeps it
// apart from any name that the program may use for a descriptor of its own.
constexpr string_view kDescriptorFolder = "/proc/self/fd/./";

constexpr size_t kMostVariables = 128;
constexpr size_t kMostLibraries = ChildEnvironment::kMostLibraries;

struct Library {
  const char* path;
  bool is_tool;
};

// Written before main, and constant from then on.
struct Inheritance {
  Launch launch;
  const char* variables[kMostVariables + 1] = {};  // NAME=value, up to a null
  size_t variable_count = 0;
  size_t bytes = 0;  // of the variables
  Library libraries[kMostLibraries] = {};
  size_t library_count = 0;
  int borrowed[kMostLibraries] = {};
  const char* libc_path = nullptr;
  struct stat libc = {};
};

constinit Inheritance own;

string_view name_of(string_view entry) { return take_item(entry, "="); }

// The value in `entry`, if that is an entry for `name`.
const char* value_in(const char* entry, string_view name) {
  const bool matches =
      std::strncmp(entry, name.data(), name.size()) == 0 && entry[name.size()] == '=';
  return matches ? entry + name.size() + 1 : nullptr;
}

const char* find(const char* const* environment, string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (const char* value = value_in(*environment, name)) return value;
  }
  return nullptr;
}

string_view find_text(const char* const* environment, string_view name) {
  const char* value = find(environment, name);
  return value != nullptr ? value : "";
}

std::span<const char* const> variables() { return {own.variables, own.variable_count}; }

// Any copy of a library will do: a `rocproxy sim` inside the program brings its own.
bool lists(string_view list, const Library& library) {
  while (!list.empty()) {
    if (file_name(take_item(list, " :")) == file_name(library.path)) return true;
  }
  return false;
}

bool lacks_a_library(string_view list, string_view name) {
  return std::any_of(own.libraries, own.libraries + own.library_count, [&](const Library& one) {
    return (name == kPreload || one.is_tool) && !lists(list, one);
  });
}

bool lacks_variable(const char* const* environment, const char* entry) {
  const string_view name = name_of(entry);
  const char* given = find(environment, name);
  // A child may choose other settings, but not another spool, which nobody would read.
  return given == nullptr ||
         ((name == kSpool || name == kLaunch) && string_view(given) != value_in(entry, name));
}

enum class Source { kPath, kDescriptor, kNowhere };

struct Sources {
  Source kinds[kMostLibraries] = {};
  const int* descriptors = nullptr;
};

bool is_unreachable(string_view item, const Sources& sources) {
  for (size_t at = 0; at < own.library_count; ++at) {
    if (item == own.libraries[at].path) return sources.kinds[at] != Source::kPath;
  }
  return false;
}

// Writes a list of libraries with the user's first, and each of ours as the child can reach it.
void write_list(Text& text, string_view name, string_view given, const Sources& sources) {
  const string_view separator = name == kPreload ? ":" : " ";
  string_view before;
  for (string_view rest = given; !rest.empty();) {
    const string_view item = take_item(rest, name == kPreload ? " :" : " ");
    if (!is_unreachable(item, sources)) text << std::exchange(before, separator) << item;
  }
  for (size_t at = 0; at < own.library_count; ++at) {
    const Library& library = own.libraries[at];
    if (name == kTools && !library.is_tool) continue;
    if (sources.kinds[at] == Source::kDescriptor) {
      text << std::exchange(before, separator) << kDescriptorFolder << sources.descriptors[at];
    } else if (sources.kinds[at] == Source::kPath && !lists(given, library)) {
      text << std::exchange(before, separator) << library.path;
    }
  }
}

bool is_inherited(string_view name) {
  if (name.starts_with(kOurPrefix)) return !name.starts_with(kGivenPrefix) && name != kBorrowed;
  return std::ranges::find(kSwitches, name) != std::end(kSwitches);
}

// They are copied, because a program that sets its title overwrites the originals.
void note_variables() {
  for (char** entry = environ; *entry != nullptr && own.variable_count < kMostVariables; ++entry) {
    if (!is_inherited(name_of(*entry)) || std::strchr(*entry, '=') == nullptr) continue;
    if (const char* copy = strdup(*entry)) {
      own.variables[own.variable_count++] = copy;
      own.bytes += std::strlen(copy) + 1;
    }
  }
}

void note_libraries() {
  string_view paths = find_text(own.variables, "ROCPROXY_LIBRARIES");
  string_view borrowed = find_text(environ, kBorrowed);
  while (!paths.empty() && own.library_count < kMostLibraries) {
    const string_view path = take_item(paths, ":");
    Library library{strndup(path.data(), path.size()), false};
    if (library.path == nullptr) return;
    library.is_tool = lists(find_text(own.variables, "ROCPROXY_TOOLS"), library);
    const string_view number = take_item(borrowed, " ");
    int& descriptor = own.borrowed[own.library_count];
    std::from_chars(number.begin(), number.end(), descriptor);
    if (descriptor > 0) close(descriptor);
    own.libraries[own.library_count++] = library;
  }
}

void note_libc() {
  Dl_info libc{};
  if (dladdr(reinterpret_cast<void*>(&confstr), &libc) != 0 &&
      stat(libc.dli_fname, &own.libc) == 0) {
    own.libc_path = libc.dli_fname;
  }
}

// In a container with another libc, the loader might refuse the whole program for our sake.
bool sees_same_libc() {
  struct stat now = {};
  return own.libc_path != nullptr && stat(own.libc_path, &now) == 0 &&
         now.st_size == own.libc.st_size && now.st_mtime == own.libc.st_mtime;
}

void remove_entry(char** entry) {
  for (; *entry != nullptr; ++entry) entry[0] = entry[1];
}

// In place, because main is given the same array.
void restore_given() {
  for (char** marker = environ; *marker != nullptr;) {
    char* equals = std::strchr(*marker, '=');
    if (!string_view(*marker).starts_with(kGivenPrefix) || equals == nullptr) {
      ++marker;
      continue;
    }
    const string_view name(*marker + kGivenPrefix.size(), equals);
    remove_entry(marker);
    char** entry = environ;
    while (*entry != nullptr && value_in(*entry, name) == nullptr) ++entry;
    if (*entry != nullptr && equals[1] != '\0') {
      *entry = equals + 1;
    } else {
      remove_entry(entry);
    }
    marker = environ;
  }
}

// ROCm 5.2 loads tools from HSA_TOOLS_LIB alone.
const char* tools_with_ours(const char* given) {
  static char memory[4 * PATH_MAX];
  Sources sources{{}, own.borrowed};
  for (size_t at = 0; at < own.library_count; ++at) {
    if (own.borrowed[at] > 0) sources.kinds[at] = Source::kDescriptor;
  }
  const string_view list = given != nullptr ? given : "";
  const bool has_borrowed = std::ranges::count(sources.kinds, Source::kDescriptor) > 0;
  if (!has_borrowed && !lacks_a_library(list, kTools)) return given;
  Text text(memory);
  write_list(text, kTools, list, sources);
  return text.finish();
}

// A copy of an environment, whose changes the child can undo.
class Editor {
 public:
  Editor(char* const* given, char** entries, Text& text, bool can_undo)
      : entries_(entries), text_(text), can_undo_(can_undo) {
    for (; given != nullptr && *given != nullptr; ++given) entries_[count_++] = *given;
  }

  void set(const char* entry) {
    const string_view name = name_of(entry);
    const char* before = "";
    bool is_new = true;
    for (char*& old : std::span(entries_, count_)) {
      if (value_in(old, name) == nullptr) continue;
      if (std::exchange(is_new, false)) before = old;
      old = const_cast<char*>(entry);
    }
    if (is_new) entries_[count_++] = const_cast<char*>(entry);
    if (can_undo_) entries_[count_++] = (text_ << kGivenPrefix << name << "=" << before).finish();
  }

  char** finish() {
    entries_[count_] = nullptr;
    return entries_;
  }

 private:
  char** entries_;
  size_t count_ = 0;
  Text& text_;
  bool can_undo_;
};

}  // namespace

void take_inheritance() {
  if (find(environ, kLaunch) == nullptr) return;
  const PreserveErrno preserve_errno;
  note_variables();
  own.launch = Launch::parse(find_text(own.variables, kLaunch));
  note_libraries();
  note_libc();
  restore_given();
}

const Launch& launch() { return own.launch; }

const char* inherited(string_view name) { return find(own.variables, name); }

char* look_up(string_view name) {
  const char* value = name.empty() ? nullptr : find(environ, name);
  if (name == kTools) {
    value = tools_with_ours(value);
  } else if (is_inherited(name) &&
             (value == nullptr || (name == kSpool && own.variable_count > 0))) {
    value = inherited(name);
  }
  return const_cast<char*>(value);
}

ChildEnvironment::ChildEnvironment(char* const* given) : given_(given) {
  const int error = errno;
  // `access` asks as the real user and without capabilities, which is how the child will run.
  for (size_t at = 0; at < own.library_count; ++at) {
    is_readable_[at] = access(own.libraries[at].path, R_OK) == 0;
  }
  errno = error;
}

ChildEnvironment::~ChildEnvironment() {
  const int error = errno;
  for (const int descriptor : borrowed_) {
    if (descriptor > 0) close(descriptor);
  }
  errno = error;
}

void ChildEnvironment::hide_libraries() { std::ranges::fill(is_readable_, false); }

bool ChildEnvironment::needs_change() const {
  if (own.launch.address.empty()) return false;
  // A rocproxy inside the program has set up a launch of its own.
  const string_view given_launch = find_text(given_, kLaunch);
  if (!given_launch.empty() && given_launch != inherited(kLaunch)) return false;
  return std::count(is_readable_, is_readable_ + own.library_count, false) > 0 ||
         lacks_a_library(find_text(given_, kPreload), kPreload) ||
         lacks_a_library(find_text(given_, kTools), kTools) ||
         find_text(given_, kAsanOptions).find(kAsanOption) == string_view::npos ||
         std::ranges::any_of(variables(), [&](auto one) { return lacks_variable(given_, one); });
}

size_t ChildEnvironment::most_entries() const {
  size_t count = 0;
  while (given_ != nullptr && given_[count] != nullptr) ++count;
  // A changed variable adds at most two entries. Besides the inherited variables, four can change.
  return count + 2 * (own.variable_count + 4) + 1;
}

size_t ChildEnvironment::bytes() const {
  constexpr size_t kFixedBytes = 1024;
  // The paths of our libraries, which are among the variables, go into two lists.
  size_t text = kFixedBytes + 3 * own.bytes + own.variable_count * kGivenPrefix.size();
  for (const string_view name : {kPreload, kTools, kAsanOptions, kSpool, kLaunch, kBorrowed}) {
    text += 2 * find_text(given_, name).size();
  }
  return most_entries() * sizeof(char*) + text;
}

void ChildEnvironment::borrow_libraries() {
  for (size_t at = 0; at < own.library_count; ++at) {
    if (is_readable_[at] || !sees_same_libc()) continue;
    const int lent = ask(own.launch, "lend", file_name(own.libraries[at].path)).value_or(-1);
    const int descriptor = lent > 0 ? move_aside(lent) : -1;
    if (descriptor < 0) continue;
    char path[64];
    if (access((Text(path) << kDescriptorFolder << descriptor).finish(), R_OK) == 0) {
      borrowed_[at] = descriptor;
    } else {
      close(descriptor);
    }
  }
}

char** ChildEnvironment::build(void* memory, bool can_preload) {
  const size_t table_bytes = most_entries() * sizeof(char*);
  Text text({static_cast<char*>(memory) + table_bytes, bytes() - table_bytes});
  if (can_preload) borrow_libraries();
  Sources sources{{}, borrowed_};
  // Under another root, the libc may be older than our libraries need.
  bool can_load_all = can_preload && sees_same_libc();
  for (size_t at = 0; at < own.library_count; ++at) {
    if (is_readable_[at]) continue;
    sources.kinds[at] = borrowed_[at] > 0 ? Source::kDescriptor : Source::kNowhere;
    can_load_all = can_load_all && borrowed_[at] > 0;
  }
  Editor editor(given_, static_cast<char**>(memory), text, can_load_all);
  const auto set_list = [&](string_view name) {
    write_list(text << name << "=", name, find_text(given_, name), sources);
    editor.set(text.finish());
  };
  if (!can_load_all) {
    // The loader would complain on the program's stderr of a library that it cannot read.
    if (std::count(is_readable_, is_readable_ + own.library_count, false) > 0) {
      std::ranges::fill(sources.kinds, Source::kNowhere);
      if (find(given_, kPreload) != nullptr) set_list(kPreload);
    }
    return editor.finish();
  }
  set_list(kPreload);
  set_list(kTools);
  if (const string_view options = find_text(given_, kAsanOptions);
      options.find(kAsanOption) == string_view::npos) {
    editor.set((text << kAsanOptions << "=" << kAsanOption << "=0:" << options).finish());
  }
  for (const char* entry : variables()) {
    if (lacks_variable(given_, entry)) editor.set(entry);
  }
  text << kBorrowed << "=";
  for (const int descriptor : borrowed_) text << descriptor << " ";
  editor.set(text.finish());
  return editor.finish();
}

}  // namespace rocproxy::children
