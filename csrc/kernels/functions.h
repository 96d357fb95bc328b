// The exponential and the activation functions, to within float32 rounding.

// Adding this to a small float leaves the nearest integer in the low bits.
constexpr float kRounder = 0x1.8p23f;

// e^x = 2^n e^r with |r| <= ln(2) / 2. Exactly 0 below -87, where masked scores lie.
ALWAYS_INLINE Floats exp(Floats x) {
  x = min(splat(88.f), max(splat(-88.f), x));  // in this order NaN stays NaN
  const Floats rounded = fma(x, splat(1.44269504f), splat(kRounder + 127));
  const Floats n = rounded - (kRounder + 127);
  const Floats r = fma(n, splat(2.12194440e-4f), fma(n, splat(-0.693359375f), x));
  Floats series = splat(1.f / 5040);
  for (float term : {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1.f, 1.f})
    series = fma(series, r, splat(term));
  return x < -87.f ? Floats{} : series * (Floats)((Ints)rounded << 23);
}

// The standard normal distribution function, by Abramowitz and Stegun's formula 7.1.26.
ALWAYS_INLINE Floats normal_cdf(Floats x) {
  const Floats z = abs(x) * 0.70710678f;
  const Floats t = 1.f / fma(z, splat(0.3275911f), splat(1.f));
  Floats series = splat(1.061405429f);
  for (float term : {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f})
    series = fma(series, t, splat(term));
  const Floats tail = 0.5f * t * series * exp(-z * z);
  return x < 0.f ? tail : 1.f - tail;
}

ALWAYS_INLINE Floats activate(Floats x, Activation activation) {
  switch (activation) {
    case Activation::relu: return max(Floats{}, x);
    case Activation::gelu: return x * normal_cdf(x);
    // (1 + tanh(u)) / 2 is the logistic function of 2u.
    case Activation::gelu_tanh: return x / (1.f + exp(-1.5957691216f * fma(0.044715f * x * x, x, x)));
    case Activation::silu: return x / (1.f + exp(-x));
    default: return x;
  }
}
