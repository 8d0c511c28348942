#include "kernels/kernels.h"

#include <string>

#include "base/notice.h"
#include "kernels/rocr_blit.h"

namespace rocproxy::sim {

bool Kernel::run(const Machine& machine, const Memory& memory,
                 const aql::Dispatch& dispatch) const {
  if (owner == Owner::kRocr) run_rocr_blit(memory, dispatch, machine.compute_units);
  return blit == nullptr || blit({memory, dispatch, parameters});
}

const Kernel& Kernels::at(uint64_t kernel_object) {
  // Never cached: nothing announces that ROCr has put one of its kernels somewhere.
  if (is_rocr_blit(memory_, kernel_object)) return rocr_blit_;
  auto found = known_.find(kernel_object);
  if (found == known_.end()) found = known_.emplace(kernel_object, identify(kernel_object)).first;
  return found->second;
}

Kernel Kernels::identify(uint64_t kernel_object) const {
  const auto code = CodeObject::around(memory_, kernel_object);
  if (!code) return {};
  const std::string_view symbol = code->symbol_at(kernel_object);
  if (!symbol.starts_with(kClrPrefix)) {
    return {.symbol = std::string(symbol),
            .sleeps = symbol.find("rocproxy_sleep") != std::string_view::npos};
  }

  Kernel kernel{Kernel::Owner::kClr, std::string(symbol)};
  if (are_emulated_) return kernel;
  const std::string name(symbol.substr(0, symbol.rfind(".kd")));
  kernel.parameters = code->parameters(symbol);
  kernel.blit = find_clr_blit(name.substr(kClrPrefix.size()), kernel.parameters.size());
  if (kernel.blit == nullptr) {
    notice("the runtime's kernel %s (%zu parameters) is not simulated, and moves no data.",
           name.c_str(), kernel.parameters.size());
  }
  return kernel;
}

}  // namespace rocproxy::sim
