// Arithmetic on one row of activations.

void widen(const char* x, Element element, int size, float scale, float* out) {
  with_element(element, [&]<Element kElement>() {
    for (int i = 0; i < size; i += kLanes)
      store(out + i, load_as_floats<kElement>(x + i * kBytes<kElement>, size - i) * scale, size - i);
  });
}

void narrow(const float* x, int size, int padded_size, Element element, char* out) {
  const Floats largest = splat(65504.f);  // of float16
  for (int i = 0; i < padded_size; i += kLanes) {
    const Floats v = load(x + i, size - i);
    if (element == Element::float32) store(out + 4 * i, v);
    else store(out + 2 * i, to_float16(min(largest, max(-largest, v))));
  }
}

float dot(const float* x, const char* y, Element element, int size) {
  return with_element(element, [&]<Element kElement>() {
    Floats sum{};
    for (int i = 0; i < size; i += kLanes)
      sum = fma(load(x + i, size - i), load_as_floats<kElement>(y + i * kBytes<kElement>, size - i), sum);
    return sum_lanes(sum);
  });
}

void add(const float* x, const float* y, int size, float* out) {
  for (int i = 0; i < size; i += kLanes) store(out + i, load(x + i, size - i) + load(y + i, size - i), size - i);
}

void normalize(const float* x, int size, const float* gain, const float* bias, bool center, float epsilon,
               float* out) {
  Floats sum{}, squares{};
  if (center)
    for (int i = 0; i < size; i += kLanes) sum += load(x + i, size - i);
  const float mean = sum_lanes(sum) / size;
  for (int i = 0; i < size; i += kLanes) {
    const Floats deviation = lanes_below(size - i) ? load(x + i, size - i) - mean : Floats{};
    squares = fma(deviation, deviation, squares);
  }
  const float inverse = 1 / __builtin_sqrtf(sum_lanes(squares) / size + epsilon);
  for (int i = 0; i < size; i += kLanes) {
    const Floats y = (load(x + i, size - i) - mean) * inverse * load(gain + i, size - i);
    store(out + i, bias ? y + load(bias + i, size - i) : y, size - i);
  }
}

void rotate(const float* x, int size, int head_size, const float* angles, float* out) {
  const int half = head_size / 2;
  for (int head = 0; head < size; head += head_size)
    for (int i = 0; i < half; i += kLanes) {
      const int count = half - i, at = head + i;
      const Floats cosine = load(angles + i, count), sine = load(angles + half + i, count);
      const Floats a = load(x + at, count), b = load(x + at + half, count);
      store(out + at, a * cosine - b * sine, count);
      store(out + at + half, b * cosine + a * sine, count);
    }
}
