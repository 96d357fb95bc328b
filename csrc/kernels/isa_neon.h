// Arm NEON with the dot product extension: 32 registers of 4 floats.
constexpr int kLanes = 4;
constexpr int kTileRows = 6, kInt8TileRows = 6, kTileVectors = 4;
constexpr int kActivationOffset = 0, kWeightOffset = 0;

#include "vector_types.h"

inline Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
inline Floats from_float16(Halves h) { return vcvt_f32_f16((float16x4_t)h); }
inline Floats from_bfloat16(Halves h) { return (Floats)vshll_n_u16((uint16x4_t)h, 16); }
inline Bytes low_bytes(Ints x) { return __builtin_convertvector(x, Bytes); }
inline Ints look_up(Ints table, Ints bytes) { return (Ints)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)bytes); }
inline unsigned at_least(Floats a, Floats b) { return vaddvq_u32(vcgeq_f32(a, b) & uint32x4_t{1, 2, 4, 8}); }
inline Ints dot4(Ints sum, Ints x, Ints w) { return vdotq_s32(sum, (int8x16_t)x, (int8x16_t)w); }
