#include "calls/rccl_calls.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/clock.h"
#include "base/settings.h"
#include "base/thread.h"
#include "calls/calls.h"
#include "calls/rccl/communicators.h"
#include "calls/rccl/functions.h"
#include "calls/rccl/libraries.h"
#include "redirect/wrappers.h"

namespace rocproxy::calls::rccl {
namespace {

using redirect::Library;
using spool::CallKind;
using spool::RcclOperation;

constexpr int kInProgress = 7;  // ncclInProgress, from a communicator that does not block
constexpr int kNoColor = -1;
constexpr uint8_t kTypeBytes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};  // by ncclDataType_t

uint8_t small_number(const Arguments& arguments, Word word) {
  if (!arguments.has(word)) return spool::kNoRcclValue;
  return std::min<uint32_t>(arguments.number(word), spool::kNoRcclValue - 1);
}

// One call, from before RCCL gets it until it has returned.
class Call {
 public:
  // `frame` is where the call lies on the stack.
  [[gnu::noinline]] Call(size_t number, Library library, const uint64_t* frame)
      : arguments_{kApis[number], frame} {
    libraries::meet(library, family.functions[number].original(library));
    details_.operation = arguments_.api.operation;
    details_.datatype = small_number(arguments_, kType);
    details_.reduction = small_number(arguments_, kReduction);
    if (arguments_.has(kPeer)) details_.peer = arguments_.number(kPeer);
    if (details_.operation == RcclOperation::kInit) describe_init();
    if (arguments_[kComm] != 0) describe_use(library);
    outer_.open({.name = arguments_.api.name,
                 .number = number,
                 .kind = arguments_.api.kind,
                 .stream = arguments_.has(kStream) ? arguments_.address_of(kStream) : nullptr,
                 .bytes = bytes(),
                 .handle = arguments_[kComm],
                 .frame = frame},
                details_);
  }

  [[gnu::noinline]] int finish(int result) {
    if (result != 0 && result != kInProgress) {
      if (count_ != nullptr) --*count_;
      outer_.details().sequence = -1;
    } else if (arguments_.api.kind == CallKind::kCreate) {
      note_created();
    } else if (arguments_.api.kind == CallKind::kGroup) {
      communicators::collect();
    }
    outer_.close(result);
    return result;
  }

 private:
  void describe_init() {
    details_.sequence = 0;
    details_.size = arguments_.number(kSize);
    if (arguments_.has(kAllMade)) {
      details_.communicator = communicators::combine(clock::ticks(), thread_id());
      return;
    }
    details_.rank = arguments_.number(kRank);
    const void* unique_id = arguments_.has(kId) ? arguments_.address_of(kId)
                                                : reinterpret_cast<const void*>(arguments_[kIds]);
    if (unique_id != nullptr) {
      details_.communicator = communicators::id_for(unique_id, details_.rank);
    }
  }

  void describe_use(Library library) {
    const Api& api = arguments_.api;
    used_ = communicators::find(arguments_[kComm]);
    if (used_ == nullptr) return;
    if (used_->size == 0 && api.kind != CallKind::kDestroy) {
      libraries::ask_for_rank(library, *used_);
    }
    details_.communicator = used_->id;
    details_.rank = used_->rank;
    details_.size = used_->size;
    // Now, because another thread can get the same handle as soon as it is free.
    if (api.kind == CallKind::kDestroy && std::string_view(api.name) != "ncclCommFinalize") {
      used_->is_destroyed.store(true, kRelaxed);
    }
    if (used_->id == 0 || api.operation == RcclOperation::kNone) return;
    const bool is_send = api.operation == RcclOperation::kSend;
    count_ = is_send || api.operation == RcclOperation::kReceive
                 ? communicators::transfers_with(*used_, details_.peer, is_send)
                 : &used_->collectives;
    if (count_ != nullptr) details_.sequence = static_cast<int64_t>(++*count_);
  }

  [[nodiscard]] std::optional<uint64_t> bytes() const {
    if (details_.datatype >= std::size(kTypeBytes)) return {};
    uint64_t count = arguments_[kCount];
    if (arguments_.has(kCounts)) {
      const auto* counts = reinterpret_cast<const uint64_t*>(arguments_[kCounts]);
      if (counts == nullptr || details_.size <= 0) return {};
      for (int32_t rank = 0; rank < details_.size; ++rank) count += counts[rank];
    }
    uint64_t product = 0;
    if (__builtin_mul_overflow(count, kTypeBytes[details_.datatype], &product)) return {};
    return product;
  }

  void note_created() {
    const auto* made = reinterpret_cast<const uint64_t*>(arguments_[kMade] | arguments_[kAllMade]);
    if (made == nullptr) return;
    if (arguments_.has(kAllMade)) {
      for (int32_t rank = 0; rank < details_.size; ++rank) {
        communicators::add(made[rank], details_.communicator, rank, details_.size);
      }
    } else if (details_.operation == RcclOperation::kInit) {
      communicators::add(*made, details_.communicator, details_.rank, details_.size);
    } else if (used_ != nullptr && used_->id != 0 && arguments_.number(kColor) != kNoColor) {
      // A shrink is not made by every rank, so it cannot be numbered among the collectives.
      const uint64_t turn = arguments_.has(kColor) ? used_->collectives : ~++used_->shrinks;
      const uint64_t id = communicators::combine(used_->id, turn);
      communicators::expect(arguments_[kMade],
                            communicators::combine(id, arguments_.number(kColor)));
      communicators::collect();
    }
  }

  Arguments arguments_;
  spool::RcclRecord details_;
  Communicator* used_ = nullptr;
  uint64_t* count_ = nullptr;  // the one that this call has raised
  OuterCall outer_;
};

template <size_t>
using AnyWord = uint64_t;

template <size_t kNumber, size_t... kAt>
[[gnu::noinline]] int handle(Library library, AnyWord<kAt>... words) {
  const auto function =
      reinterpret_cast<int (*)(AnyWord<kAt>...)>(family.functions[kNumber].original(library));
  const uint64_t frame[] = {words..., 0};
  // RCCL makes some collectives of its own sends and receives.
  if (is_in_call(frame)) return function(words...);
  Call call(kNumber, library, frame);
  return call.finish(function(words...));
}

template <size_t kNumber, size_t... kAt>
constexpr auto wrappers_of(std::index_sequence<kAt...> /*unused*/) {
  return redirect::kWrappers<handle<kNumber, kAt...>>;
}

constinit redirect::Function rccl_functions[std::size(kApis)]{};

template <size_t... kNumbers>
void list_functions(std::index_sequence<kNumbers...> /*unused*/) {
  const std::array wrappers{
      wrappers_of<kNumbers>(std::make_index_sequence<kApis[kNumbers].words.size()>())...};
  for (size_t number = 0; number < wrappers.size(); ++number) {
    rccl_functions[number].name = kApis[number].name;
    rccl_functions[number].wrapper = wrappers[number];
  }
  family.functions = rccl_functions;
}

// A tool that wraps some of RCCL's functions is not RCCL, and neither is NCCL.
bool is_rccl(const elf::Symbols& symbols) {
  if (symbols.find_function("ncclCommCuDevice") == nullptr) return false;
  bool uses_hip = false;
  symbols.for_each_dependency(
      [&](std::string_view name) { return uses_hip = name.starts_with("libamdhip64"); });
  if (!uses_hip || !is_tracing() || !settings().calls) return false;
  if (family.functions.empty()) list_functions(std::make_index_sequence<std::size(kApis)>());
  return true;
}

}  // namespace

constinit redirect::Family family{
    .functions = {},
    .if_missed = "A copy of RCCL could not be followed, so some of RCCL's calls are not recorded.",
    .is_library = is_rccl};

}  // namespace rocproxy::calls::rccl
