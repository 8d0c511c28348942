#include "kernels/line_tables.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <string_view>

#include "base/guest.h"
#include "base/hash.h"
#include "base/settings.h"
#include "base/thread.h"
#include "hsa/api.h"
#include "spool/events.h"

namespace rocproxy::line_tables {
namespace {

bool has_lines(std::string_view image) {
  constexpr std::string_view kSection = ".debug_line";
  return memmem(image.data(), image.size(), kSection.data(), kSection.size()) != nullptr;
}

uint64_t digest_of(std::string_view image) {
  uint64_t digest = image.size();
  for (size_t at = 0; at < image.size(); at += sizeof digest) {
    uint64_t word = 0;
    std::memcpy(&word, image.data() + at, std::min(sizeof word, image.size() - at));
    digest = std::rotl(mix(digest ^ word), 32);
  }
  return digest;
}

bool write_whole(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written <= 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

// Returns whether the spool folder now has `image` under `name`.
bool keep(const char* name, std::string_view image) {
  rlimit limit{};  // Writing past it would send the program SIGXFSZ.
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || image.size() > limit.rlim_cur) return false;
  const int folder = open(settings().spool_folder, O_PATH | O_CLOEXEC);
  if (folder < 0) return false;
  bool is_kept = faccessat(folder, name, F_OK, 0) == 0;
  char draft[64];
  std::snprintf(draft, sizeof draft, "%s.%u", name, thread_id());
  const int file =
      is_kept ? -1 : openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file >= 0) {
    is_kept = write_whole(file, image) && renameat(folder, draft, folder, name) == 0;
    close(file);
    if (!is_kept) unlinkat(folder, draft, 0);
  }
  close(folder);
  return is_kept;
}

void record(hsa::LoadedCodeObject object) {
  hsa::Loader loader{};
  if (hsa::system_get_major_extension_table(hsa::kLoaderExtension, 1, sizeof loader, &loader) !=
      hsa::kSuccess) {
    return;
  }
  const auto ask = [&](hsa::CodeObjectInfo what) {
    uint64_t answer = 0;
    return loader.loaded_code_object_get_info(object, what, &answer) == hsa::kSuccess ? answer : 0;
  };
  const auto* start = reinterpret_cast<const char*>(ask(hsa::CodeObjectInfo::kImage));
  const std::string_view image(start, start != nullptr ? ask(hsa::CodeObjectInfo::kImageBytes) : 0);
  char name[32] = "";
  if (!image.empty() && has_lines(image)) {
    std::snprintf(name, sizeof name, "%016" PRIx64 ".code", digest_of(image));
    if (!keep(name, image)) name[0] = '\0';
  }
  // Without a copy too, because other code may have been at these addresses.
  char fact[96];
  std::snprintf(fact, sizeof fact, "%" PRIu64 " %" PRIu64 " %s", ask(hsa::CodeObjectInfo::kBase),
                ask(hsa::CodeObjectInfo::kBytes), name);
  spool::write_fact(spool::FactKey::kCodeCopy, fact);
}

// Only during this call is the image sure to be in memory.
hsa::Status load(hsa::Executable executable, hsa::Agent agent, hsa::CodeObjectReader reader,
                 const char* options, hsa::LoadedCodeObject* loaded) {
  hsa::LoadedCodeObject own{};
  if (loaded == nullptr) loaded = &own;
  const hsa::Status status =
      hsa::executable_load_agent_code_object(executable, agent, reader, options, loaded);
  if (status != hsa::kSuccess) return status;
  const PreserveErrno preserve_errno;
  record(*loaded);
  return status;
}

}  // namespace

void hook() {
  if (settings().line_tables) hsa::executable_load_agent_code_object.hook(load);
}

}  // namespace rocproxy::line_tables
