// The library's entry, and its cache of prepared kernels.

#include <type_traits>
#include <unordered_map>

#include "compute/emulator.h"
#include "compute/scheduler/dispatch.h"

namespace rocproxy::sim::compute {
namespace {

class Interpreter final : public Emulator {
 public:
  Interpreter(const Target& target, Environment& environment)
      : target_(target), environment_(environment), processors_(environment) {}

  std::unique_ptr<Execution> start(const Launch& launch) override {
    auto& program = programs_[launch.kernel_object];
    if (!program) program = std::make_shared<Program>(target_, environment_);
    return std::make_unique<Dispatch>(processors_, launch, program);
  }

  // A dispatch in progress keeps its own program.
  void forget_code() override { programs_.clear(); }

 private:
  const Target& target_;
  Environment& environment_;
  Processors processors_;
  std::unordered_map<u64, std::shared_ptr<Program>> programs_;  // by their descriptors
};

}  // namespace

extern "C" [[gnu::visibility("default")]] Emulator* rocproxy_make_emulator(
    const char* target, Environment* environment) {
  const Target* tables = Target::named(target);
  return tables == nullptr ? nullptr : new Interpreter(*tables, *environment);
}
static_assert(std::is_same_v<decltype(rocproxy_make_emulator), MakeEmulator>);

}  // namespace rocproxy::sim::compute
