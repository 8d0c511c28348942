#include "children/spool_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "base/guest.h"
#include "base/settings.h"
#include "children/inheritance.h"
#include "children/launcher.h"
#include "children/text.h"

namespace rocproxy::children {
namespace {

using std::string_view;
using Path = char[PATH_MAX + 128];

// Before `take_inheritance`, as when another library's constructor starts the runtime.
Launch current_launch() {
  const char* text = look_up("ROCPROXY_LAUNCH");
  return launch().address.empty() && text != nullptr ? Launch::parse(text) : launch();
}

// Once the launcher has removed the folder, anybody can make one of the same name.
bool is_folder_ours() {
  struct stat folder = {};
  return lstat(settings().spool_folder, &folder) == 0 && S_ISDIR(folder.st_mode) &&
         folder.st_uid == geteuid();
}

// False if the trace was deleted or replaced, or is out of our sight.
bool is_in_trace(const Launch& launch) {
  Path path;
  return access((Text(path) << launch.record << ".json").finish(), F_OK) == 0;
}

// For a process that starts the runtime after recording has ended.
bool make_folder_again() {
  if (is_in_trace(current_launch())) mkdir(settings().spool_folder, 0700);
  return is_folder_ours();
}

int open_directly(const char* path, int flags) {
  return open(path, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600);
}

int through_launcher(string_view verb, const char* path) {
  const std::optional<int> answer = ask(current_launch(), verb, file_name(path));
  if (!answer) errno = EACCES;
  return answer.value_or(-1);
}

// The launcher removes this file before it looks for spools for the last time.
bool is_collected() {
  Path path;
  (Text(path) << settings().spool_folder << "/collecting").finish();
  return is_folder_ours() ? access(path, F_OK) == 0 : through_launcher("is_collecting", path) == 0;
}

// All that a note says is in its name, so that it needs no room on the disk, and cannot be torn.
void leave_note(const Launch& launch, string_view process, string_view kind) {
  char program[65];
  (Text(program) << program_invocation_short_name).finish();
  std::replace(program, program + std::strlen(program), '/', '_');
  char note[160];
  (Text(note) << process << "." << kind << "." << program << ".note").finish();
  Path path;
  (Text(path) << launch.record << "." << note).finish();
  const int file = is_in_trace(launch) ? open(path, O_CREAT | O_CLOEXEC, 0666) : -1;
  if (file >= 0) {
    close(file);
  } else {
    ask(launch, "note", note);
  }
}

// When rocproxy runs inside rocproxy, only the innermost one traces this process.
void tell_outer_launches(string_view process) {
  for (int64_t depth = 1;; ++depth) {
    char name[48];
    const char* outer = look_up((Text(name) << "ROCPROXY_OUTER_" << depth).finish());
    if (outer == nullptr) return;
    leave_note(Launch::parse(outer), process, "nested");
  }
}

}  // namespace

int open_in_spool_folder(const char* path, int flags) {
  if (is_folder_ours()) return open_directly(path, flags);
  if ((flags & O_CREAT) == 0) return through_launcher("open", path);
  if (const auto answer = ask(current_launch(), "create", file_name(path))) return *answer;
  if (make_folder_again()) return open_directly(path, flags);
  errno = EACCES;
  return -1;
}

int publish_draft(const char* draft, const char* path) {
  return is_folder_ours() ? rename(draft, path) : through_launcher("publish", draft);
}

void remove_draft(const char* draft) {
  if (is_folder_ours()) {
    unlink(draft);
  } else {
    through_launcher("remove", draft);
  }
}

void announce_process(const char* path, bool has_spool) {
  const PreserveErrno preserve_errno;
  string_view name = file_name(path);
  const string_view process = take_item(name, ".");
  if (!has_spool) {
    leave_note(current_launch(), process, "no_spool");
  } else if (!is_collected()) {
    leave_note(current_launch(), process, "late");
  }
  tell_outer_launches(process);
}

void announce_skipped() {
  char process[32];
  leave_note(current_launch(), (Text(process) << getpid() << "-0").finish(), "skipped");
}

}  // namespace rocproxy::children
