#include "kernels/kernels.h"

#include <cstring>
#include <utility>

#include "base/guest.h"
#include "hsa/api.h"
#include "kernels/blits.h"
#include "spool/events.h"
#include "spool/file.h"

namespace rocproxy::kernels {
namespace {

struct Load {
  uint32_t epoch;
  hsa::Loader loader;  // null functions if the runtime has no such extension
  // Symbols are collected first and described afterwards. While it iterates, the runtime holds a
  // lock of the executable, and the loader takes its own locks in the other order.
  Buffer<hsa::Symbol> symbols;
  size_t symbol_count;
};

// Writes an event whose text the runtime hands out by a length and then a buffer.
template <typename Payload>
void write_with_text(spool::EventKind kind, const Payload& payload, uint32_t length, auto fill) {
  const Buffer<char> text = try_allocate<char>(length + 1);
  if (text && (length == 0 || fill(text.get()) == hsa::kSuccess)) {
    spool::write_event(kind, payload, {text.get(), strnlen(text.get(), length)});
  } else {
    spool::count_lost_event();
  }
}

hsa::Status record_code_object(hsa::Executable /*unused*/, hsa::LoadedCodeObject object,
                               void* data) {
  const Load& load = *static_cast<Load*>(data);
  const auto ask = [&](hsa::CodeObjectInfo what, void* answer) {
    return load.loader.loaded_code_object_get_info(object, what, answer);
  };
  spool::CodeObject event{};
  event.code_epoch = load.epoch;
  uint32_t length = 0;
  ask(hsa::CodeObjectInfo::kBase, &event.base);
  ask(hsa::CodeObjectInfo::kBytes, &event.bytes);
  ask(hsa::CodeObjectInfo::kUriLength, &length);
  write_with_text(spool::EventKind::kCodeObject, event, length,
                  [&](char* uri) { return ask(hsa::CodeObjectInfo::kUri, uri); });
  return hsa::kSuccess;
}

// Counts the symbols, and stores them too once there is a buffer.
hsa::Status collect_symbol(hsa::Executable /*unused*/, hsa::Symbol symbol, void* data) {
  Load& load = *static_cast<Load*>(data);
  if (load.symbols) load.symbols[load.symbol_count] = symbol;
  ++load.symbol_count;
  return hsa::kSuccess;
}

void record_symbol(const Load& load, hsa::Symbol symbol) {
  const auto ask = [&](hsa::SymbolInfo what, void* answer) {
    return hsa::executable_symbol_get_info(symbol, what, answer);
  };
  uint32_t type = 0;
  if (ask(hsa::SymbolInfo::kType, &type) != hsa::kSuccess || type != hsa::kKernelSymbol) return;
  spool::Kernel event{};
  event.code_epoch = load.epoch;
  uint32_t length = 0;
  ask(hsa::SymbolInfo::kKernelObject, &event.object);
  ask(hsa::SymbolInfo::kAgent, &event.agent);
  ask(hsa::SymbolInfo::kNameLength, &length);
  // The kernel object is a device address, but the loader keeps a copy on the host.
  const void* descriptor = nullptr;
  if (load.loader.query_host_address != nullptr &&
      load.loader.query_host_address(event.object, &descriptor) == hsa::kSuccess) {
    std::memcpy(event.descriptor, descriptor, sizeof event.descriptor);
    event.has_descriptor = 1;
  }
  write_with_text(spool::EventKind::kKernel, event, length, [&](char* name) {
    const hsa::Status status = ask(hsa::SymbolInfo::kName, name);
    blits::note_kernel(event.object, name);
    return status;
  });
}

void record_symbols(hsa::Executable executable, Load& load) {
  hsa::executable_iterate_symbols(executable, collect_symbol, &load);
  load.symbols = try_allocate<hsa::Symbol>(std::exchange(load.symbol_count, 0) + 1);
  if (!load.symbols) {
    spool::count_lost_event();
    return;
  }
  hsa::executable_iterate_symbols(executable, collect_symbol, &load);
  for (size_t i = 0; i < load.symbol_count; ++i) record_symbol(load, load.symbols[i]);
}

hsa::Status freeze(hsa::Executable executable, const char* options) {
  const hsa::Status status = hsa::executable_freeze(executable, options);
  if (status != hsa::kSuccess) return status;
  const PreserveErrno preserve_errno;
  // Relaxed: see `code_epoch`.
  Load load{detail::epoch.fetch_add(1, kRelaxed) + 1, {}, nullptr, 0};
  if (hsa::system_get_major_extension_table(hsa::kLoaderExtension, 1, sizeof load.loader,
                                            &load.loader) == hsa::kSuccess) {
    load.loader.iterate_loaded_code_objects(executable, record_code_object, &load);
  }
  record_symbols(executable, load);
  return status;
}

}  // namespace

std::atomic<uint32_t> detail::epoch{0};

void hook() { hsa::executable_freeze.hook(freeze); }

}  // namespace rocproxy::kernels
