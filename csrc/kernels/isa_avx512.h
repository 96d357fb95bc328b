// AVX-512 with VNNI: 32 registers of 16 floats.
constexpr int kLanes = 16;
constexpr int kTileRows = 6, kInt8TileRows = 6, kTileVectors = 4;
constexpr int kActivationOffset = 128, kWeightOffset = 0;

#include "vector_types.h"

inline Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
inline Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
inline Floats from_float16(Halves h) { return _mm512_cvtph_ps((__m256i)h); }
inline Floats from_bfloat16(Halves h) { return (Floats)((Ints)_mm512_cvtepu16_epi32((__m256i)h) << 16); }
inline Bytes low_bytes(Ints x) { return (Bytes)_mm512_cvtepi32_epi8((__m512i)x); }
inline Ints look_up(Ints table, Ints bytes) { return (Ints)_mm512_shuffle_epi8((__m512i)table, (__m512i)bytes); }
inline unsigned at_least(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ); }

// sum + the dot product of each lane's four bytes. In assembly because GCC, given the
// intrinsic, copies and spills the accumulators in every iteration.
inline Ints dot4(Ints sum, Ints x, Ints w) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
  return sum;
}
