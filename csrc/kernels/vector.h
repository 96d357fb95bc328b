// Loads, stores, shuffles and reductions, for any vector width.

#define UNROLL _Pragma("GCC unroll 32")
#define ALWAYS_INLINE inline __attribute__((always_inline))

constexpr float kInfinity = __builtin_inff();
constexpr int kCacheLine = 64;
constexpr auto kEachLane = std::make_integer_sequence<int, kLanes>{};

// Both give b if either is NaN, as x86's instructions do.
template <class T> constexpr T min(T a, T b) { return a < b ? a : b; }
template <class T> constexpr T max(T a, T b) { return a > b ? a : b; }
inline Floats splat(float x) { return x - Floats{}; }
inline Floats abs(Floats x) { return (Floats)((Ints)x & 0x7fffffff); }

template <int... kLane>
Ints lane_numbers(std::integer_sequence<int, kLane...>) { return Ints{kLane...}; }
inline Ints lanes_below(int count) { return lane_numbers(kEachLane) < count; }

// Checkpoints may be unaligned, so every access goes through memcpy.
template <class Vector = Floats>
Vector load(const void* from) {
  Vector v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class Vector>
void store(void* to, Vector v) { __builtin_memcpy(to, &v, sizeof v); }

// The first `count` lanes; the others read as zero.
template <class Vector = Floats>
Vector load(const void* from, int count) {
  if (__builtin_expect(count >= kLanes, 1)) return load<Vector>(from);
  char bytes[sizeof(Vector)] = {};
  if (count > 0) __builtin_memcpy(bytes, from, count * (sizeof(Vector) / kLanes));
  return load<Vector>(bytes);
}

inline void store(float* to, Floats v, int count) {
  if (__builtin_expect(count >= kLanes, 1)) return store(to, v);
  float values[kLanes];
  store(values, v);
  if (count > 0) __builtin_memcpy(to, values, count * sizeof(float));
}

template <Element kElement>
constexpr int kBytes = kElement == Element::float32 ? 4 : 2;

template <Element kElement>
Floats load_as_floats(const char* from, int count = kLanes) {
  if constexpr (kElement == Element::float32) return load(from, count);
  else if constexpr (kElement == Element::float16) return from_float16(load<Halves>(from, count));
  else return from_bfloat16(load<Halves>(from, count));
}

ALWAYS_INLINE void prefetch_bytes(const char* from, int bytes) {
  for (int at = 0; at < bytes; at += kCacheLine) __builtin_prefetch(from + at, 0, 2);
}

// Calls body.operator()<element>() with a floating-point element as a constant.
template <class Body>
auto with_element(Element element, Body body) {
  if (element == Element::float32) return body.template operator()<Element::float32>();
  if (element == Element::float16) return body.template operator()<Element::float16>();
  return body.template operator()<Element::bfloat16>();
}

// Calls body.operator()<count>() with a count of 1 to kMost as a constant.
template <int kMost, class Body>
ALWAYS_INLINE void with_count(int count, Body body) {
  if (count >= kMost) body.template operator()<kMost>();
  else if constexpr (kMost > 1) with_count<kMost - 1>(count, body);
}

// Indices count through a, then b.
template <int... kIndex, class Vector>
Vector shuffle(Vector a, Vector b) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, kIndex...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){kIndex...});
#endif
}

// Within each 16 bytes, the elements of a's and b's lower or upper half in turn: one instruction.
template <class Element, int kHalf, int... kIndex>
Ints zip(Ints a, Ints b, std::integer_sequence<int, kIndex...>) {
  typedef Element Vector __attribute__((vector_size(sizeof(Ints))));
  constexpr int kRun = 16 / sizeof(Element), kCount = sizeof...(kIndex);
  return (Ints)shuffle<(kIndex / kRun * kRun + kHalf * kRun / 2 + kIndex % kRun / 2 + kIndex % 2 * kCount)...>((Vector)a, (Vector)b);
}

template <class Element, int kHalf>
Ints zip(Ints a, Ints b) { return zip<Element, kHalf>(a, b, std::make_integer_sequence<int, sizeof(Ints) / sizeof(Element)>{}); }

// Exchanges lanes i and i ^ kStride.
template <int kStride, class Vector, int... kLane>
Vector exchange(Vector x, std::integer_sequence<int, kLane...>) { return shuffle<(kLane ^ kStride)...>(x, x); }

template <int kStride = kLanes / 2, class Vector>
auto sum_lanes(Vector x) {
  if constexpr (kStride == 0) return +x[0];
  else return sum_lanes<kStride / 2>(x + exchange<kStride>(x, kEachLane));
}

template <int kStride = kLanes / 2>
float max_lanes(Floats x) {
  if constexpr (kStride == 0) return x[0];
  else return max_lanes<kStride / 2>(max(x, exchange<kStride>(x, kEachLane)));
}

// Sums lanes i and i ^ kStride: a's sums land where that bit is clear, b's where it is set.
template <int kStride, class Vector, int... kLane>
Vector fold(Vector a, Vector b, std::integer_sequence<int, kLane...>) {
  return shuffle<(kLane & kStride ? kLanes + (kLane ^ kStride) : kLane)...>(a, b) +
         shuffle<(kLane & kStride ? kLanes + kLane : kLane ^ kStride)...>(a, b);
}

// Lane i of the result is the sum of x[i]'s lanes, added in the same order for every i.
template <int kCount = kLanes, class Vector>
ALWAYS_INLINE Vector sum_each(const Vector* x) {
  if constexpr (kCount == 1) return x[0];
  else return fold<kCount / 2>(sum_each<kCount / 2>(x), sum_each<kCount / 2>(x + kCount / 2), kEachLane);
}
