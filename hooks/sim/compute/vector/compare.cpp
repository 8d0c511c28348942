// Vector compares. A condition is a set of the relations less, equal and greater, and a bit that
// inverts the result. So one loop for each type serves all conditions.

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

template <class T>
Mask compare_lanes(u32* /*result*/, const u32* a, const u32* b, const u32* /*c*/, Mask condition) {
  const auto wanted = [condition](u32 relation) { return (condition & relation) != 0 ? ~0U : 0; };
  const u32 less = wanted(kLess);
  const u32 equal = wanted(kEqual);
  const u32 more = wanted(kGreater);
  Rows<1> flags;
  for_all_lanes([&](size_t lane) {
    const T x = Lane<T>::get(a, lane);
    const T y = Lane<T>::get(b, lane);
    flags.row()[lane] = (x < y ? less : 0) | (x == y ? equal : 0) | (x > y ? more : 0);
  });
  return top_bits(flags.row()) ^ ((condition & kInverted) != 0 ? kAllLanes : 0);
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
