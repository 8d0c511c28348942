#include "stacks/frame_rule.h"

#include <cstring>
#include <iterator>
#include <optional>
#include <string_view>

#include "stacks/x86_64.h"

// libgcc's search for the table entry (FDE) that covers an address.
struct UnwindBases {
  void* text;
  void* data;
  void* function;
};
extern "C" const uint8_t* _Unwind_Find_FDE(void* pc, UnwindBases* bases);

namespace rocproxy::stacks {
namespace {

// One entry of .eh_frame, after its length. Reading past its end gives zeros.
class Entry {
 public:
  explicit Entry(const uint8_t* start) : at_(start), end_(start + 4) {
    const uint64_t length = fixed(4);
    if (length != UINT32_MAX) end_ += length;  // which announces the 64-bit format
  }

  [[nodiscard]] bool is_done() const { return at_ >= end_; }
  [[nodiscard]] const uint8_t* position() const { return at_; }
  void skip(uint64_t bytes) { at_ = bytes < uint64_t(end_ - at_) ? at_ + bytes : end_; }
  uint8_t byte() { return is_done() ? 0 : *at_++; }

  uint64_t fixed(int bytes) {
    uint64_t value = 0;
    for (int i = 0; i < bytes; ++i) value |= uint64_t{byte()} << 8 * i;
    return value;
  }
  uint64_t uleb() { return leb(false); }
  int64_t sleb() { return static_cast<int64_t>(leb(true)); }

  std::string_view text() {
    const auto* start = reinterpret_cast<const char*>(at_);
    const std::string_view found(start, strnlen(start, end_ - at_));
    skip(found.size() + 1);
    return found;
  }

  // A pointer's bits, without the base that its encoding may add.
  uint64_t pointer(uint8_t encoding) {
    constexpr int kLeb = 1;
    constexpr int kBytes[8] = {8, 0, 2, 4, 8};
    return (encoding & 7) == kLeb ? uleb() : fixed(kBytes[encoding & 7]);
  }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (int shift = 7; shift < 64; shift += 7) {
      const uint8_t next = byte();
      value |= uint64_t{next & 0x7fU} << (shift - 7);
      if (next < 0x80) return is_signed && next >= 0x40 ? value | ~uint64_t{0} << shift : value;
    }
    return value;
  }

  const uint8_t* at_;
  const uint8_t* end_;
};

// What the functions of one CIE have in common.
struct Common {
  uint64_t code_unit = 0;
  int64_t data_unit = 0;
  uint8_t pointer_encoding = 0;
};

// Leaves `cie` at its instructions. False for a signal's frame, or a form that we do not know.
bool read_common(Entry& cie, Common& common) {
  cie.skip(4);
  const uint8_t version = cie.byte();
  const std::string_view augmentation = cie.text();
  common.code_unit = cie.uleb();
  common.data_unit = cie.sleb();
  if (version > 3 || !augmentation.starts_with('z') || cie.uleb() != kReturnAddress) return false;
  const uint64_t data_bytes = cie.uleb();
  Entry data = cie;
  cie.skip(data_bytes);
  for (const char letter : augmentation) {
    if (letter == 'z') continue;
    const uint8_t encoding = data.byte();
    if (letter == 'R') {
      common.pointer_encoding = encoding;
    } else if (letter == 'P') {
      data.pointer(encoding);
    } else if (letter != 'L') {
      return false;
    }
  }
  return true;
}

// DW_CFA_*. The last three hold an operand in their low six bits.
enum Instruction : uint8_t {
  kNop = 0x00,
  kAdvance1 = 0x02,
  kAdvance2,
  kAdvance4,
  kOffsetExtended,
  kRestoreExtended,
  kUndefined,
  kSameValue,
  kRegister,
  kRememberState,
  kRestoreState,
  kDefineTop,
  kDefineTopRegister,
  kDefineTopOffset,
  kDefineTopExpression,
  kExpression,
  kOffsetSigned,
  kArgumentsSize = 0x2e,
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};

// Runs call frame instructions, and follows the three registers that lead to a caller.
class Interpreter {
 public:
  Interpreter(const Common& common, uintptr_t function) : common_(common), location_(function) {}

  // False at an instruction that we do not know.
  bool run(Entry code, uintptr_t pc) {
    while (!code.is_done() && location_ < pc) {
      if (!step(code)) return false;
    }
    return true;
  }

  [[nodiscard]] FrameRule rule() const { return row_.returns ? row_.rule : FrameRule{}; }

 private:
  using Top = FrameRule::Top;
  using CallerFp = FrameRule::CallerFp;
  struct Row {
    FrameRule rule;
    bool returns = false;  // the return address is right below the top
  };
  static constexpr uint8_t kFpPlus = 0x70 + kFramePointer;  // DW_OP_breg
  static constexpr uint8_t kDereference = 0x06;

  bool step(Entry& code) {
    const uint8_t first = code.byte();
    const uint8_t low = first & 0x3f;
    switch (first >= kAdvance ? first - low : first) {
      case kNop:
        return true;
      case kArgumentsSize:
        code.uleb();
        return true;
      case kAdvance:
        return advance(low);
      case kAdvance1:
        return advance(code.fixed(1));
      case kAdvance2:
        return advance(code.fixed(2));
      case kAdvance4:
        return advance(code.fixed(4));
      case kOffset:
        return store(low, code, false);
      case kOffsetExtended:
        return store(code.uleb(), code, false);
      case kOffsetSigned:
        return store(code.uleb(), code, true);
      case kRestore:
        return set(low, CallerFp::kUnchanged);
      case kRestoreExtended:
      case kSameValue:
        return set(code.uleb(), CallerFp::kUnchanged);
      case kUndefined:
        return set(code.uleb(), CallerFp::kUnknown);
      case kRegister:
        set(code.uleb(), CallerFp::kUnknown);
        code.uleb();
        return true;
      case kExpression:
        return store_by_expression(code);
      case kDefineTop:
        base_top_on(code.uleb());
        return offset_top(code.uleb());
      case kDefineTopRegister:
        return base_top_on(code.uleb());
      case kDefineTopOffset:
        return offset_top(code.uleb());
      case kDefineTopExpression:
        return define_top_by_expression(code);
      case kRememberState:
        return remember();
      case kRestoreState:
        return recall();
      default:
        return false;
    }
  }

  bool advance(uint64_t units) {
    location_ += units * common_.code_unit;
    return true;
  }

  bool set(uint64_t column, CallerFp where, int64_t offset = 0) {
    if (column == kReturnAddress) row_.returns = where == CallerFp::kStoredAtTop && offset == -8;
    if (column == kFramePointer) {
      row_.rule.caller_fp = where;
      row_.rule.fp_offset = static_cast<int32_t>(offset);
    }
    return true;
  }

  bool store(uint64_t column, Entry& code, bool is_signed) {
    const int64_t units = is_signed ? code.sleb() : static_cast<int64_t>(code.uleb());
    return set(column, CallerFp::kStoredAtTop, units * common_.data_unit);
  }

  bool base_top_on(uint64_t column) {
    const Top other = column == kFramePointer ? Top::kFromFp : Top::kUnknown;
    row_.rule.top = column == kStackPointer ? Top::kFromSp : other;
    return true;
  }

  bool offset_top(uint64_t offset) {
    row_.rule.top_offset = static_cast<int32_t>(offset);
    return offset <= INT32_MAX;
  }

  // Of expressions we know the two that GCC writes for a function that realigns its stack.
  bool store_by_expression(Entry& code) {
    const uint64_t column = code.uleb();
    Entry expression = take_block(code);
    const bool from_fp = expression.byte() == kFpPlus;
    const int64_t offset = expression.sleb();
    const bool known = from_fp && expression.position() == code.position();
    return set(column, known ? CallerFp::kStoredAtFp : CallerFp::kUnknown, offset);
  }

  bool define_top_by_expression(Entry& code) {
    Entry expression = take_block(code);
    const bool from_fp = expression.byte() == kFpPlus;
    row_.rule.top_offset = static_cast<int32_t>(expression.sleb());
    const bool known =
        from_fp && expression.byte() == kDereference && expression.position() == code.position();
    row_.rule.top = known ? Top::kStoredAtFp : Top::kUnknown;
    return true;
  }

  static Entry take_block(Entry& code) {
    const uint64_t bytes = code.uleb();
    const Entry block = code;
    code.skip(bytes);
    return block;
  }

  bool remember() {
    if (remembered_ == std::size(rows_)) return false;
    rows_[remembered_++] = row_;
    return true;
  }

  bool recall() {
    if (remembered_ == 0) return false;
    row_ = rows_[--remembered_];
    return true;
  }

  Common common_;
  uintptr_t location_;
  Row row_;
  Row rows_[8];
  size_t remembered_ = 0;
};

struct Function {
  std::span<const uint8_t> code;
  Common common;
  Entry common_instructions;
  Entry instructions;
};

std::optional<Function> find_function(uintptr_t pc) {
  UnwindBases bases{};
  // One back, because a call that never returns can be its function's last instruction.
  const uint8_t* found = _Unwind_Find_FDE(reinterpret_cast<void*>(pc - 1), &bases);
  if (found == nullptr) return {};
  Entry fde(found);
  const uint8_t* link = fde.position();
  Entry cie(link - fde.fixed(4));
  Common common;
  if (fde.is_done() || !read_common(cie, common)) return {};
  fde.pointer(common.pointer_encoding);  // its start, which libgcc has decoded
  const uint64_t bytes = fde.pointer(common.pointer_encoding);
  fde.skip(fde.uleb());
  return Function{{static_cast<const uint8_t*>(bases.function), bytes}, common, cie, fde};
}

}  // namespace

FrameRule frame_rule(uintptr_t pc) noexcept {
  const auto function = find_function(pc);
  if (!function) return {};
  Interpreter interpreter(function->common, reinterpret_cast<uintptr_t>(function->code.data()));
  const bool known = interpreter.run(function->common_instructions, pc) &&
                     interpreter.run(function->instructions, pc);
  return known ? interpreter.rule() : FrameRule{};
}

std::span<const uint8_t> function_at(uintptr_t pc) noexcept {
  const auto function = find_function(pc);
  return function ? function->code : std::span<const uint8_t>{};
}

}  // namespace rocproxy::stacks
