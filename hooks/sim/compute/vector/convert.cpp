// Vector instructions that convert and pack.

#include <cmath>

#include "compute/numbers/integers.h"
#include "compute/vector/operation.h"

namespace rocproxy::sim::compute {
namespace {

template <class To, class From>
constexpr auto kCast = valu([](From a) { return static_cast<To>(a); });
template <unsigned kByte>
constexpr auto kFromByte =
    valu([](u32 a) { return static_cast<float>(static_cast<i32>(field(a, 8 * kByte, 8))); });

// Maps 0..1, or -1..1, to all of T.
template <class T>
T normalised(float x) {
  constexpr double kMost = std::numeric_limits<T>::max();
  const double part = bounded(std::isnan(x) ? 0 : x, std::is_signed_v<T> ? -1.0F : 0.0F, 1.0F);
  return static_cast<T>(static_cast<i32>(std::nearbyint(part * kMost)));
}

constexpr u32 side_by_side(u16 low, u16 high) { return low | u32{high} << 16; }

template <class T>
constexpr auto kNormalisedPair =
    valu([](float a, float b) { return side_by_side(normalised<T>(a), normalised<T>(b)); });

constexpr auto kInsertByte = valu([](float a, u32 byte, u32 others) {
  const u32 shift = byte % 4 * 8;
  return (others & ~(0xffU << shift)) | u32{saturated<u8>(to_signed(std::nearbyint(a)))} << shift;
});

using HalfBits = Raw<Type::kF16Bits>;

constexpr Named<VectorOperation> kConversions[]{
    {"cvt_f32_i32", kCast<float, i32>},
    {"cvt_f32_u32", kCast<float, u32>},
    {"cvt_f64_i32", kCast<double, i32>},
    {"cvt_f64_u32", kCast<double, u32>},
    {"cvt_f16_i16", halved(kCast<float, i16>)},
    {"cvt_f16_u16", halved(kCast<float, u16>)},
    {"cvt_f32_ubyte0", kFromByte<0>},
    {"cvt_f32_ubyte1", kFromByte<1>},
    {"cvt_f32_ubyte2", kFromByte<2>},
    {"cvt_f32_ubyte3", kFromByte<3>},
    {"cvt_off_f32_i4", valu([](u32 a) { return static_cast<float>(signed_field(a, 0, 4)) / 16; })},

    {"cvt_f32_f64", kCast<float, double>},
    {"cvt_f64_f32", kCast<double, float>},
    {"cvt_f16_f32", returning(Type::kF16, kCast<float, float>)},
    {"cvt_f32_f16", returning(Type::kF32, halved(kCast<float, float>))},

    {"cvt_i32_f32", valu([](float a) { return to_signed(a); })},
    {"cvt_i32_f64", valu([](double a) { return to_signed(a); })},
    {"cvt_u32_f32", valu([](float a) { return to_unsigned(a); })},
    {"cvt_u32_f64", valu([](double a) { return to_unsigned(a); })},
    {"cvt_i16_f16", halved(valu([](float a) { return saturated<i16>(to_signed(a)); }))},
    {"cvt_u16_f16", halved(valu([](float a) { return saturated<u16>(to_signed(a)); }))},
    {"cvt_flr_i32_f32", valu([](float a) { return to_signed(std::floor(a)); })},
    {"cvt_rpi_i32_f32", valu([](float a) { return to_signed(std::floor(a + 0.5)); })},
    {"cvt_norm_i16_f16", halved(valu([](float a) { return normalised<i16>(a); }))},
    {"cvt_norm_u16_f16", halved(valu([](float a) { return normalised<u16>(a); }))},

    {"pack_b32_f16",
     selecting(valu([](HalfBits a, HalfBits b) { return side_by_side(a.bits, b.bits); }))},
    {"cvt_pkrtz_f16_f32", valu([](float a, float b) {
       return side_by_side(to_half_toward_zero(a), to_half_toward_zero(b));
     })},
    {"cvt_pk_u16_u32",
     valu([](u32 a, u32 b) { return side_by_side(saturated<u16>(a), saturated<u16>(b)); })},
    {"cvt_pk_i16_i32",
     valu([](i32 a, i32 b) { return side_by_side(saturated<i16>(a), saturated<i16>(b)); })},
    {"cvt_pknorm_i16_f32", kNormalisedPair<i16>},
    {"cvt_pknorm_u16_f32", kNormalisedPair<u16>},
    {"cvt_pknorm_i16_f16", selecting(halved(kNormalisedPair<i16>))},
    {"cvt_pknorm_u16_f16", selecting(halved(kNormalisedPair<u16>))},
    {"cvt_pk_u8_f32", kInsertByte},
    {"cvt_pkaccum_u8_f32", accumulating(kInsertByte)},
    {"sat_pk_u8_i16", valu([](u32 a) {
       return saturated<u8>(signed_field(a, 0, 16)) | saturated<u8>(signed_field(a, 16, 16)) << 8;
     })},
};

}  // namespace

VectorTable conversions() { return kConversions; }

}  // namespace rocproxy::sim::compute
