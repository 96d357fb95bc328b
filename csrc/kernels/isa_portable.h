// Any processor: the compiler's generic vectors of 4 floats.
constexpr int kLanes = 4;
constexpr int kTileRows = 4, kInt8TileRows = 4, kTileVectors = 2;
constexpr int kActivationOffset = 0, kWeightOffset = 0;

#include "vector_types.h"

using Words = uint32_t __attribute__((vector_size(16)));
using Shorts = int16_t __attribute__((vector_size(16)));
using UnsignedShorts = uint16_t __attribute__((vector_size(16)));

inline Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
inline Floats from_bfloat16(Halves h) { return (Floats)(__builtin_convertvector(h, Words) << 16); }
inline Bytes low_bytes(Ints x) { return __builtin_convertvector(x, Bytes); }

// Each byte, which is below 16, picks one of the table's.
inline Ints look_up(Ints table, Ints bytes) {
  using Table = uint8_t __attribute__((vector_size(16)));
#ifdef __clang__
  Table found;
  for (int i = 0; i < 16; ++i) found[i] = ((Table)table)[((Table)bytes)[i]];
  return (Ints)found;
#else
  return (Ints)__builtin_shuffle((Table)table, (Table)bytes);
#endif
}

inline unsigned at_least(Floats a, Floats b) {
  const Ints bits = (a >= b) & Ints{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
}

// Multiplying by 2^±112 moves the exponent between the two biases, subnormals included.
inline Floats from_float16(Halves h) {
  const Words bits = __builtin_convertvector(h, Words);
  const Words magnitude = (Words)((Floats)((bits & 0x7fff) << 13) * 0x1p112f);
  const Words not_finite = (Words)((bits & 0x7c00) == 0x7c00) & 0x7f800000;
  return (Floats)(magnitude | not_finite | (bits & 0x8000) << 16);
}

// Even and odd bytes are multiplied in 16 bits, where 2 * 127 * 127 fits.
inline Ints dot4(Ints sum, Ints x, Ints w) {
  const auto even = [](Ints v) { return (Shorts)((UnsignedShorts)v << 8) >> 8; };
  const Ints pairs = (Ints)(even(x) * even(w) + ((Shorts)x >> 8) * ((Shorts)w >> 8));
  return sum + ((Ints)((Words)pairs << 16) >> 16) + (pairs >> 16);
}
