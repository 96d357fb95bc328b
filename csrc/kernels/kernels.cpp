// Compiled once per instruction set, with ISA naming the namespace and ISA_HEADER its vectors.
// Nothing here may call a function of the standard library's templates: the linker could keep
// this file's copy of it, with instructions that the processor lacks.
#include "../kernels.h"

#include <initializer_list>
#include <utility>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
#endif

#define QUOTE(name) #name
#define NAME_OF(name) QUOTE(name)

namespace shiftright::ISA {
namespace {

#include NAME_OF(ISA_HEADER)
#include "vector.h"
#include "functions.h"

#include "tile.h"
#include "levels.h"
#ifdef SHORT_SUMS
#include "short_sums.h"
#endif
#include "matmul.h"
#include "quantize.h"
#include "attention.h"
#include "integer_attention.h"
#include "narrow_attention.h"
#include "wide_attention.h"

#include "rows.h"
#include "rounding.h"
#include "scans.h"

void attend_in_integers(const IntegerAttention& block) {
  const bool can_be_wide = !block.keys.stride && !block.queries[0].bias;
  for (int first = 0; first < block.count;)
    first += can_be_wide && block.count - first > kLanes / 2 ? attend_wide(block, first) : attend_narrow(block, first);
}

}  // namespace

extern const Kernels kKernels = {
    .name = NAME_OF(ISA),
    .panel_width = kPanelWidth,
    .tile_rows = kTileRows,
    .multiply = multiply,
    .quantize_input = quantize<true>,
    .quantize_weight = quantize<false>,
    .quantize_unrotated = quantize_unrotated,
    .quantize_spread_input = quantize<true, true>,
    .spread = spread,
    .find_corrections = find_corrections,
    .round_panel = round_panel,
    .find_nonzero = find_nonzero,
    .attend = attend,
    .attend_in_integers = attend_in_integers,
    .round_key = round_key,
    .restore_key = restore_key,
    .widen = widen,
    .dot = dot,
    .add = add,
    .normalize = normalize,
    .rotate = rotate,
    .block_maxima = block_maxima,
    .keep_allowed = keep_allowed,
    .find_at_least = find_at_least,
    .sum_exp = sum_exp,
};

}  // namespace shiftright::ISA
