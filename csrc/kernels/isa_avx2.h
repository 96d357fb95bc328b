// AVX2 with FMA and F16C, and AVX-VNNI if the build enables it: 16 registers of 8 floats.
constexpr int kLanes = 8;
constexpr int kTileRows = 6, kTileVectors = 2;

#include "vector_types.h"

inline Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
inline Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
inline Floats from_float16(Halves h) { return _mm256_cvtph_ps((__m128i)h); }
inline Floats from_bfloat16(Halves h) { return (Floats)((Ints)_mm256_cvtepu16_epi32((__m128i)h) << 16); }
inline Ints look_up(Ints table, Ints bytes) { return (Ints)_mm256_shuffle_epi8((__m256i)table, (__m256i)bytes); }
inline unsigned at_least(Floats a, Floats b) { return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GE_OQ)); }

inline Bytes low_bytes(Ints x) {
  const __m256i low = (__m256i)(x & 0xff);
  const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
  return (Bytes)_mm_cvtsi128_si64(_mm_packus_epi16(words, words));
}

#ifdef __AVXVNNI__
constexpr int kInt8TileRows = 6;
constexpr int kActivationOffset = 128, kWeightOffset = 0;

inline Ints dot4(Ints sum, Ints x, Ints w) {
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(x), "x"(w));
  return sum;
}
#else
#define SHORT_SUMS  // see short_sums.h
constexpr int kInt8TileRows = 4;
constexpr int kActivationOffset = 0, kWeightOffset = 128;

// `x` is unsigned, and two products must fit vpmaddubsw's 16 bits, as 2 * 127 * 127 does after a ReLU.
inline Ints dot4(Ints sum, Ints x, Ints w) {
  const __m256i quads = _mm256_madd_epi16(_mm256_maddubs_epi16((__m256i)x, (__m256i)w), _mm256_set1_epi16(1));
  asm("vpaddd %1, %0, %0" : "+x"(sum) : "x"(quads));  // or GCC copies and spills the accumulators
  return sum;
}
#endif
