// What a process must inherit to be traced: the variables that the launcher set.
//
// A program may start a child with any environment. The exec hooks add what that lacks, and with
// it, in ROCPROXY_GIVEN_<NAME>, each changed entry as the parent gave it. The child takes note of
// ours before main, and puts the given ones back. So it finds the environment that its parent
// meant, while `getenv`, through which the runtime reads its settings, still answers with ours.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "children/launcher.h"

namespace rocproxy::children {

// Reads the variables and restores the given ones. Call it once, before main.
void take_inheritance();

// This process's launch. Its fields are empty if nobody is tracing.
const Launch& launch();

// The value that this process inherited for one of rocproxy's variables, or null.
const char* inherited(std::string_view name);

// What `getenv` answers.
char* look_up(std::string_view name);

// The environment for a program that is about to be started. It neither allocates nor locks, so it
// is safe between vfork and exec.
class ChildEnvironment {
 public:
  explicit ChildEnvironment(char* const* given);
  ChildEnvironment(const ChildEnvironment&) = delete;
  ChildEnvironment& operator=(const ChildEnvironment&) = delete;
  ~ChildEnvironment();

  // For a program whose loader would complain of our libraries.
  void hide_libraries();

  // False if the given environment will do, as it usually does.
  [[nodiscard]] bool needs_change() const;

  // How much memory `build` needs.
  [[nodiscard]] size_t bytes() const;

  // Returns the changed environment, which lives in `memory`. A program that cannot load our
  // libraries could not hide our variables either, so it gets none that it was not given.
  char** build(void* memory, bool can_preload);

  static constexpr size_t kMostLibraries = 4;

 private:
  [[nodiscard]] size_t most_entries() const;
  void borrow_libraries();

  char* const* given_;
  bool is_readable_[kMostLibraries] = {};
  int borrowed_[kMostLibraries] = {};  // descriptors; 0 for none
};

}  // namespace rocproxy::children
