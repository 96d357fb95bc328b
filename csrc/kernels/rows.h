// Arithmetic on one row of activations.

// Calls body(first index, count), where count is below kLanes only for the last vector.
template <class Body>
ALWAYS_INLINE void for_each_vector(int size, Body body) {
  int i = 0;
  for (; i + kLanes <= size; i += kLanes) body(i, kLanes);
  if (i < size) body(i, size - i);
}

// Folds sum = add(sum, first index, count) over a row, in four independent chains.
template <class Add>
ALWAYS_INLINE float sum_over(int size, Add add) {
  Floats sums[4] = {};
  int i = 0;
  for (; i + 4 * kLanes <= size; i += 4 * kLanes)
    UNROLL for (int v = 0; v < 4; ++v) sums[v] = add(sums[v], i + v * kLanes, kLanes);
  for (; i < size; i += kLanes) sums[0] = add(sums[0], i, size - i);
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

void widen(const char* x, Element element, int size, float scale, float* out) {
  with_element(element, [&]<Element kElement>() {
    for_each_vector(size, [&](int i, int count) {
      store(out + i, load_as_floats<kElement>(x + i * kBytes<kElement>, count) * scale, count);
    });
  });
}

float dot(const float* x, const char* y, Element element, int size) {
  return with_element(element, [&]<Element kElement>() {
    return sum_over(size, [&](Floats sum, int i, int count) {
      return fma(load(x + i, count), load_as_floats<kElement>(y + i * kBytes<kElement>, count), sum);
    });
  });
}

void add(const float* x, const float* y, int size, float* out) {
  for_each_vector(size, [&](int i, int count) { store(out + i, load(x + i, count) + load(y + i, count), count); });
}

void normalize(const float* x, int size, const float* gain, const float* bias, bool center, float epsilon,
               float* out) {
  const auto plain = [&](Floats sum, int i, int count) { return sum + load(x + i, count); };
  const float mean = center ? sum_over(size, plain) / size : 0;
  const float squares = sum_over(size, [&](Floats sum, int i, int count) {
    const Floats deviation = lanes_below(count) ? load(x + i, count) - mean : Floats{};
    return fma(deviation, deviation, sum);
  });
  const float inverse = 1 / __builtin_sqrtf(squares / size + epsilon);
  for_each_vector(size, [&](int i, int count) {
    const Floats y = (load(x + i, count) - mean) * inverse * load(gain + i, count);
    store(out + i, bias ? y + load(bias + i, count) : y, count);
  });
}

void rotate(const float* x, int size, int head_size, int half, const float* angles, float* out) {
  for (int head = 0; head < size; head += head_size) {
    for (int i = head + 2 * half; i < head + head_size; ++i) out[i] = x[i];
    for_each_vector(half, [&](int i, int count) {
      const int at = head + i;
      const Floats cosine = load(angles + i, count), sine = load(angles + half + i, count);
      const Floats a = load(x + at, count), b = load(x + at + half, count);
      store(out + at, a * cosine - b * sine, count);
      store(out + at + half, b * cosine + a * sine, count);
    });
  }
}
