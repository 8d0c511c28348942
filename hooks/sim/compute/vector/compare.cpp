// Vector compares. A condition is a set of the relations less, equal and greater, and a bit that
// inverts the result. So three loops for each type serve all conditions.

#include "compute/numbers/floats.h"
#include "compute/vector/operation.h"

namespace rocproxy::sim::compute {
namespace {

constexpr u32 kLess = 1;
constexpr u32 kEqual = 2;
constexpr u32 kGreater = 4;
constexpr u32 kInverted = 8;

constexpr Named<u32> kConditions[]{
    {"f", 0},
    {"lt", kLess},
    {"eq", kEqual},
    {"le", kLess | kEqual},
    {"gt", kGreater},
    {"lg", kLess | kGreater},
    {"ge", kEqual | kGreater},
    {"o", kLess | kEqual | kGreater},
    {"u", kInverted | kLess | kEqual | kGreater},
    {"nge", kInverted | kEqual | kGreater},
    {"nlg", kInverted | kLess | kGreater},
    {"ngt", kInverted | kGreater},
    {"nle", kInverted | kLess | kEqual},
    {"neq", kInverted | kEqual},
    {"ne", kInverted | kEqual},
    {"nlt", kInverted | kLess},
    {"tru", kInverted},
    {"t", kInverted},
};

template <class T, class Relation>
Mask lanes_where(const u32* a, const u32* b, Relation holds) {
  Rows<1> room;
  u32* flags = room.row();
  for_all_lanes([=](size_t lane) {
    flags[lane] = holds(Lane<T>::get(a, lane), Lane<T>::get(b, lane)) ? ~0U : 0;
  });
  return top_bits(flags);
}

template <class T>
Mask compare_lanes(u32* /*result*/, const u32* a, const u32* b, const u32* /*c*/, Mask condition) {
  // Between integers exactly one relation holds, so two of them are the opposite of the third.
  if (std::is_integral_v<T> && std::popcount(condition % kInverted) > 1) {
    condition ^= 2 * kInverted - 1;
  }
  Mask lanes = 0;
  if ((condition & kLess) != 0) lanes |= lanes_where<T>(a, b, [](T x, T y) { return x < y; });
  if ((condition & kEqual) != 0) lanes |= lanes_where<T>(a, b, [](T x, T y) { return x == y; });
  if ((condition & kGreater) != 0) lanes |= lanes_where<T>(a, b, [](T x, T y) { return x > y; });
  return (condition & kInverted) != 0 ? ~lanes : lanes;
}

template <class T>
constexpr VectorOperation kCompare{
    .lanes = compare_lanes<T>, .sources = {Lane<T>::kType, Lane<T>::kType}, .makes_mask = true};

template <class T>
constexpr auto kClassify = valu([](T a, u32 classes) {
  using Bits = Layout<T>;
  return is_in_classes(bits_of(a) & ~Bits::kSign, (bits_of(a) & Bits::kSign) != 0, Bits::kExponent,
                       Bits::kQuiet * 2, classes);
});

constexpr Named<VectorOperation> kCompares[]{
    {"i32", kCompare<i32>},
    {"u32", kCompare<u32>},
    {"f32", kCompare<float>},
    {"i64", kCompare<i64>},
    {"u64", kCompare<u64>},
    {"f64", kCompare<double>},
    {"i16", kCompare<i16>},
    {"u16", kCompare<u16>},
    {"f16", halved(kCompare<float>)},
    {"class_f32", kClassify<float>},
    {"class_f64", kClassify<double>},
    {"class_f16", valu([](Raw<Type::kF16Bits> a, u32 classes) {
       return is_in_classes<u32>(a.bits & 0x7fff, flag(a.bits, 15), 0x7c00, 0x400, classes);
     })},
};

}  // namespace

const VectorOperation* find_compare(std::string_view name, u32& condition) {
  if (!take_prefix(name, "cmp_") && !take_prefix(name, "cmpx_")) return nullptr;
  const size_t end = name.find('_');
  const u32* found = find_named(kConditions, name.substr(0, end));
  if (found == nullptr) return find_named(kCompares, name);
  condition = *found;
  return find_named(kCompares, name.substr(end + 1));
}

}  // namespace rocproxy::sim::compute
