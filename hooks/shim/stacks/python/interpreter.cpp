#include "stacks/python/interpreter.h"

#include "base/atomic.h"
#include "base/guest.h"
#include "elf/symbols.h"
#include "spool/events.h"
#include "stacks/objects.h"

namespace rocproxy::stacks::python {
namespace {

std::atomic<uint32_t> announced_object{0};

// Not dlsym: it waits for the loader's main lock, and misses a library loaded with RTLD_LOCAL.
uintptr_t first_export(const char* name) {
  void* address = nullptr;
  elf::for_each_object([&](const elf::Object& object) {
    const elf::Symbols symbols(object);
    const elf::Symbol* symbol = symbols.find_function(name);
    if (symbol == nullptr) symbol = symbols.find_variable(name);
    if (symbol != nullptr) address = symbols.address_of(*symbol);
    return symbol != nullptr;
  });
  return reinterpret_cast<uintptr_t>(address);
}

template <typename Function>
bool bind_export(Function*& function, const char* name) {
  function = reinterpret_cast<Function*>(first_export(name));
  return function != nullptr;
}

// PY_VERSION_HEX, or 0 before 3.10. `Py_Version` came with 3.11, and `Py_NewRef` with 3.10.
uint32_t python_version() {
  constexpr uint32_t kPython310 = 0x030a00f0;
  if (const uintptr_t version = first_export("Py_Version")) return load<uint32_t>(version);
  return first_export("Py_NewRef") != 0 ? kPython310 : 0;
}

}  // namespace

std::optional<Interpreter> find_interpreter() noexcept {
  const PreserveErrno preserve_errno;
  Interpreter found{};
  if (!bind_export(found.this_thread_state, "PyGILState_GetThisThreadState")) return {};
  const uint32_t version = python_version();
  found.code_type = first_export("PyCode_Type");
  const auto layout = layout_of(version, first_export("_PyRuntime"), found.code_type);
  const bool is_readable = layout &&
                           (bind_export(found.is_finalizing, "Py_IsFinalizing") ||
                            bind_export(found.is_finalizing, "_Py_IsFinalizing")) &&
                           bind_export(found.newest_interpreter, "PyInterpreterState_Head") &&
                           bind_export(found.main_interpreter, "PyInterpreterState_Main");
  const uint32_t object = describe_object(reinterpret_cast<uintptr_t>(found.this_thread_state));
  // Threads that come at once all write it, so that it precedes the stacks of each.
  if (announced_object.load(kAcquire) != object) {  // pairs with the store below
    spool::write_event(spool::EventKind::kPython, spool::Python{object, version, is_readable, 0});
    announced_object.store(object, kRelease);
  }
  if (!is_readable) return {};
  found.layout = *layout;
  return found;
}

void forget_interpreters() noexcept { announced_object.store(0, kRelaxed); }

}  // namespace rocproxy::stacks::python
