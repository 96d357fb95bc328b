// The arithmetic that is compiled once per instruction set, behind one table of functions.
// These functions check nothing and start no threads. Each output element is summed in a fixed
// order, so a result never depends on what else is in the call.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shiftright {

enum class Element { float32, float16, bfloat16, int8, int4 };
enum class Activation { none, relu, gelu, gelu_tanh, silu };

constexpr int kMaxLanes = 16;       // floats in the widest vector
constexpr int kRotationBlock = 64;  // channels that one Hadamard rotation mixes
constexpr int kMaxPanelRows = 288;  // rows in one PanelProduct
constexpr int kScanBlock = 64;      // rows of logits are padded to a multiple of this
constexpr int kScanSegment = 1024;  // logits that are summarised while they are still in cache
constexpr int kPageSlots = 16;      // tokens in a page of the KV cache
constexpr int kQueryBlock = 16;     // queries in one AttentionBlock
constexpr int kIntegerQueries = 64;  // queries in one IntegerAttention
constexpr int kIntegerKeyTile = 64;  // keys whose weights it rounds with one scale

// out = activation(x · panel + bias) + residual, for `panel_width` columns of a weight.
struct PanelProduct {
  const char* x;  // [rows][depth] floats, or quantised bytes if the panel is in integers
  size_t x_stride;  // in bytes
  const float* x_scales;  // [rows], integers only
  // Optional, for mostly zero rows: each row's count of non-zero 4-byte words, then their indices.
  // Rows are x_stride / 4 apart. Skipping zeros changes no bit of the result.
  const int32_t* nonzero;
  bool rectified;  // no input is negative, and int8 is not rotated
  int rows;
  int depth;
  Element element;
  const char* panel;  // [depth][panel_width], or [depth / 4][panel_width][4] for int8; for int4, see levels.h
  const float* scales;  // [panel_width], integers only
  const int32_t* sums;  // [panel_width] column sums, integers only
  const float* bias;    // [panel_width]
  Activation activation;
  bool gated;  // out = activation(first half of the columns) * second half
  const float* residual;  // optional, laid out like `out`
  float* out;
  size_t out_stride;
};

// Rounds `panel_width` rows of a weight to 4 bits. kernels/rounding.h defines the terms.
struct PanelRounding {
  const float* rows;  // as `spread` leaves them
  size_t stride;
  int depth;
  int sample_count;          // 0 for plain rounding
  const float* samples;      // [depth][sample_count]: u
  const float* corrections;  // [depth][sample_count]: k
  const float* overlaps;     // [depth][4]: a channel's k times the u of each earlier one in its step of 4
  float* scratch;            // [sample_count][panel_width]
  char* panel;               // the results, as PanelProduct reads them
  float* scales;
  int32_t* sums;
};

struct AttentionQuery {
  const float* query;  // [head_size]
  float* out;          // [head_size]
  int hidden, visible;  // it attends to keys hidden .. visible - 1
  int position;
  const float* bias;  // optional: bias[key - position], constant past ±reach for kMaxLanes more
  int list;           // which of IntegerKeys' lists it reads
};

// softmax(scale · q Kᵀ + bias) V for a few queries per key head, which all read the same slots.
struct AttentionBlock {
  AttentionQuery queries[kQueryBlock];  // [heads][count]
  int heads, count;
  const char* const* slots;  // one address per key, repeating the last up to a multiple of kMaxLanes
  size_t key_offset;         // bytes from a slot's address to the first head's key
  size_t value_offset;
  size_t head_stride;
  const char* const* next_slots;  // the keys that the caller reads next, to prefetch
  size_t next_key_offset;
  int next_keys;
  int head_size;
  int padded_size;  // stored keys and values are zero-padded to this multiple of kMaxLanes
  float scale;
  int reach;
  float* scratch;  // [kQueryBlock][2 * padded_size + keys rounded up to kMaxLanes]
};

// Where one head's keys and values lie in an int8 cache. Lists repeat their last entry up to a
// multiple of kMaxLanes.
struct IntegerKeys {
  const char* const* rows;    // a key lies `offset` bytes on, and its value kPageSlots rows later
  const char* const* scales;  // a key's lies `offset` bytes on, and its value's kPageSlots floats later
  size_t offset;
  int count;
  int stride;     // between the queries' lists, as beams have their own; 0 if they share one
  int lists;
  bool in_order;  // key i is in slot i % kPageSlots of its page, with its neighbours
};

// The same in bytes, for one key head.
struct IntegerAttention {
  const AttentionQuery* queries;
  int count;
  IntegerKeys keys;
  IntegerKeys ahead;  // those that the caller reads next, to prefetch
  int head_size;
  int padded_size;  // a multiple of kRotationBlock
  float scale;
  int reach;
  float* scratch;  // [kIntegerQueries][2 * padded_size + kIntegerKeyTile]
};

struct Kernels {
  const char* name;
  int panel_width;
  int tile_rows;

  void (*multiply)(const PanelProduct&);
  // Rotate and round `size` floats to whole blocks of bytes, in the layout that `multiply` reads,
  // and return their scale. `gains`, which multiply them first, and `scratch` hold a float per byte.
  // An input may take a quarter more bytes.
  float (*quantize_input)(const float* x, int size, const float* gains, float* scratch, int8_t* out);
  float (*quantize_weight)(const float* x, int size, const float* gains, float* scratch, int8_t* out);
  // Either, as plain signed bytes without rotation, so that zeros stay zeros.
  float (*quantize_unrotated)(const float* x, int size, int8_t* out);
  // For int4, whose rotation mixes the whole row. `spread` leaves floats, in the order in which
  // `multiply` reads its bytes, and may work in place.
  float (*quantize_spread_input)(const float* x, int size, const float* gains, float* scratch, int8_t* out);
  void (*spread)(const float* x, int size, const float* gains, float* scratch, float* out);
  // `count` is a multiple of kMaxLanes, and `scratch` is [count + 1][count].
  void (*find_corrections)(const float* samples, int depth, int count, float* scratch, float* corrections);
  void (*round_panel)(const PanelRounding&);
  int (*find_nonzero)(const char* x, int words, int32_t* indices);
  void (*attend)(const AttentionBlock&);
  void (*attend_in_integers)(const IntegerAttention&);
  float (*round_key)(const float* x, int size, float* scratch, int8_t* out);  // returns its scale
  void (*restore_key)(const int8_t* key, float scale, float* out);             // one block of it

  void (*widen)(const char* x, Element element, int size, float scale, float* out);
  float (*dot)(const float* x, const char* y, Element element, int size);
  void (*add)(const float* x, const float* y, int size, float* out);
  // LayerNorm if `center`, else RMSNorm. `bias` is optional.
  void (*normalize)(const float* x, int size, const float* gain, const float* bias, bool center,
                    float epsilon, float* out);
  // Turns each pair (i, i + half) of every head; `angles` is cosines, then sines.
  void (*rotate)(const float* x, int size, int head_size, int half, const float* angles, float* out);

  // Scans of a row of logits. `size` is a multiple of kScanBlock.
  float (*block_maxima)(const float* x, int size, float* out);  // returns the largest of all
  void (*keep_allowed)(float* x, int size, const uint8_t* bits);  // the others become -infinity
  int (*find_at_least)(const float* x, int size, float threshold, int32_t* indices);
  // The sum of exp((x - top) * factor). The terms go to `terms`, if given.
  double (*sum_exp)(const float* x, int size, float top, float factor, float* terms);
};

}  // namespace shiftright
