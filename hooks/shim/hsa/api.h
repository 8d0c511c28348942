// The runtime's API tables. Every exported hsa_* function jumps through them, so patching a slot
// catches all callers, those that use dlsym too.
//
// Calling one of the functions below calls what the slot held before we patched it: the runtime,
// or a tool that was loaded before us. Real queues are touched in no other way.
#pragma once

#include "hsa/abi.h"

namespace rocproxy::hsa {

enum Table : uint8_t { kCore, kAmd };
inline constexpr size_t kMaxSlots = 128;

namespace detail {
extern void* saved[2][kMaxSlots];
extern void* unwrapped[2][kMaxSlots];  // like `saved`, but `wrap` does not change it
void patch(Table table, size_t slot, void* replacement);
}  // namespace detail

// Saves the entries of `root`. Returns false, and touches nothing, if its layout is unknown.
bool adopt_tables(const RootTable& root);

// `Slot` counts as ROCm 6 does; older layouts are mapped to it.
template <Table T, size_t Slot, typename Signature>
struct Function;

template <Table T, size_t Slot, typename Result, typename... Arguments>
struct Function<T, Slot, Result(Arguments...)> {
  using Pointer = Result (*)(Arguments...);
  static constexpr size_t kSlot = Slot;

  Result operator()(Arguments... arguments) const {
    return reinterpret_cast<Pointer>(detail::saved[T][Slot])(arguments...);
  }
  [[nodiscard]] bool exists() const { return detail::saved[T][Slot] != nullptr; }
  // Sends the program's calls to `replacement`, unless this runtime lacks the function.
  void hook(Pointer replacement) const {
    detail::patch(T, Slot, reinterpret_cast<void*>(replacement));
  }
  // Like `hook`, but the shim's own calls go to `replacement` too, so a later hook does not bypass
  // it. Only for functions that every runtime has.
  void wrap(Pointer replacement) const {
    hook(replacement);
    detail::saved[T][Slot] = reinterpret_cast<void*>(replacement);
  }
  // Calls the function without the replacement that `wrap` installed.
  Result unwrapped(Arguments... arguments) const {
    return reinterpret_cast<Pointer>(detail::unwrapped[T][Slot])(arguments...);
  }
};

template <size_t Slot, typename Signature>
using Core = const Function<kCore, Slot, Signature>;
template <size_t Slot, typename Signature>
using Amd = const Function<kAmd, Slot, Signature>;

using QueueCreate = Status(Agent, uint32_t size, uint32_t type, QueueErrorCallback, void* data,
                           uint32_t private_bytes, uint32_t group_bytes, Queue** created);
using IndexLoad = uint64_t(const Queue*);
using IndexStore = void(const Queue*, uint64_t);
using IndexSwap = uint64_t(const Queue*, uint64_t expected, uint64_t desired);
using IndexAdd = uint64_t(const Queue*, uint64_t);
using SignalWait = int64_t(Signal, uint32_t condition, int64_t, uint64_t timeout, uint32_t state);
using SignalStore = void(Signal, int64_t);

// clang-format off
inline Core<2, Status(SystemInfo, void*)> system_get_info{};
inline Core<5, Status(Status (*)(Agent, void*), void*)> iterate_agents{};
inline Core<6, Status(Agent, AgentInfo, void*)> agent_get_info{};
inline Core<7, QueueCreate> queue_create{};
inline Core<8, Status(Region, uint32_t, uint32_t, uint32_t, Signal, Queue**)> soft_queue_create{};
inline Core<9, Status(Queue*)> queue_destroy{};
inline Core<10, Status(Queue*)> queue_inactivate{};
inline Core<11, IndexLoad> queue_load_read_index_scacquire{};
inline Core<12, IndexLoad> queue_load_read_index_relaxed{};
inline Core<13, IndexLoad> queue_load_write_index_scacquire{};
inline Core<14, IndexLoad> queue_load_write_index_relaxed{};
inline Core<15, IndexStore> queue_store_write_index_relaxed{};
inline Core<16, IndexStore> queue_store_write_index_screlease{};
inline Core<17, IndexSwap> queue_cas_write_index_scacq_screl{};
inline Core<18, IndexSwap> queue_cas_write_index_scacquire{};
inline Core<19, IndexSwap> queue_cas_write_index_relaxed{};
inline Core<20, IndexSwap> queue_cas_write_index_screlease{};
inline Core<21, IndexAdd> queue_add_write_index_scacq_screl{};
inline Core<22, IndexAdd> queue_add_write_index_scacquire{};
inline Core<23, IndexAdd> queue_add_write_index_relaxed{};
inline Core<24, IndexAdd> queue_add_write_index_screlease{};
inline Core<25, IndexStore> queue_store_read_index_relaxed{};
inline Core<26, IndexStore> queue_store_read_index_screlease{};
inline Core<27, Status(Agent, Status (*)(Region, void*), void*)> agent_iterate_regions{};
inline Core<28, Status(Region, RegionInfo, void*)> region_get_info{};
inline Core<33, Status(Region, size_t, void**)> memory_allocate{};
inline Core<34, Status(void*)> memory_free{};
inline Core<37, Status(int64_t, uint32_t, const Agent*, Signal*)> signal_create{};
inline Core<38, Status(Signal)> signal_destroy{};
inline Core<41, SignalStore> signal_store_relaxed{};
inline Core<42, SignalStore> signal_store_screlease{};
inline Core<43, SignalWait> signal_wait_relaxed{};
inline Core<44, SignalWait> signal_wait_scacquire{};
inline Core<86, Status(Executable, const char*)> executable_freeze{};
inline Core<93, Status(Symbol, SymbolInfo, void*)> executable_symbol_get_info{};
inline Core<94, Status(Executable, Status (*)(Executable, Symbol, void*), void*)> executable_iterate_symbols{};
inline Core<95, Status(Status, const char**)> status_string{};
inline Core<98, Status(uint16_t, uint16_t, size_t, void*)> system_get_major_extension_table{};
inline Core<102, SignalStore> signal_silent_store_relaxed{};
inline Core<103, SignalStore> signal_silent_store_screlease{};
inline Core<120, Status(Executable, Agent, CodeObjectReader, const char*, LoadedCodeObject*)> executable_load_agent_code_object{};

inline Amd<2, Status(Queue*, int)> amd_profiling_set_profiler_enabled{};
inline Amd<3, Status(bool)> amd_profiling_async_copy_enable{};
inline Amd<5, Status(Signal, TimeSpan*)> amd_profiling_get_async_copy_time{};
inline Amd<6, Status(Agent, uint64_t, uint64_t*)> amd_profiling_convert_tick_to_system_domain{};
inline Amd<7, Status(Signal, uint32_t condition, int64_t, bool (*)(int64_t, void*), void*)> amd_signal_async_handler{};
inline Amd<10, Status(Queue*, uint32_t, const uint32_t*)> amd_queue_cu_set_mask{};
inline Amd<11, Status(Pool, PoolInfo, void*)> amd_memory_pool_get_info{};
inline Amd<13, Status(Pool, size_t, uint32_t flags, void**)> amd_memory_pool_allocate{};
inline Amd<15, Status(void*, Agent, const void*, Agent, size_t, uint32_t, const Signal*, Signal)> amd_memory_async_copy{};
inline Amd<16, Status(void*, Agent, const void*, Agent, size_t, uint32_t, const Signal*, Signal, uint32_t, bool)> amd_memory_async_copy_on_engine{};
inline Amd<28, Status(const void*, PointerInfo*, void*, uint32_t*, Agent**)> amd_pointer_info{};
inline Amd<33, Status(int64_t, uint32_t, const Agent*, uint64_t flags, Signal*)> amd_signal_create{};
inline Amd<35, Status(const void*, Signal*)> amd_ipc_signal_attach{};
inline Amd<36, Status(Status (*)(const SystemEvent*, void*), void*)> amd_register_system_event_handler{};
inline Amd<37, QueueCreate> amd_queue_intercept_create{};
inline Amd<38, Status(Queue*, void*, void*)> amd_queue_intercept_register{};
inline Amd<39, Status(Queue*, uint32_t)> amd_queue_set_priority{};
inline Amd<40, Status(const PitchedPointer*, const Extent*, const PitchedPointer*, const Extent*, const Extent*, Agent, CopyDirection, uint32_t, const Signal*, Signal)> amd_memory_async_copy_rect{};
inline Amd<52, Status(Queue*, uint32_t, uint32_t*)> amd_queue_cu_get_mask{};
inline Amd<68, Status(Queue*, QueueInfo, void*)> amd_queue_get_info{};
inline Amd<76, Status(Agent, uint32_t type, uint32_t priority, QueueErrorCallback, void*, uint64_t flags, Queue**)> amd_counted_queue_acquire{};
inline Amd<77, Status(Queue*)> amd_counted_queue_release{};
inline Amd<78, Status(const CopyOperation*, uint32_t count, uint32_t, const Signal*)> amd_memory_async_batch_copy{};
inline Amd<79, Status(Agent, uint64_t flags)> amd_agent_preload{};
inline Amd<86, Status(Agent, QueueRequest*, uint32_t count)> amd_queue_create{};
inline Amd<87, Status(Queue*, Semaphore, uint64_t)> amd_queue_signal_external_semaphore{};
inline Amd<88, Status(Queue*, Semaphore, uint64_t)> amd_queue_wait_external_semaphore{};
// clang-format on

}  // namespace rocproxy::hsa
