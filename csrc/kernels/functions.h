// The exponential and the activation functions, to within float32 rounding.

// Adding this to a small float leaves the nearest integer in the low bits.
constexpr float kRounder = 0x1.8p23f;

// e^x = 2^n e^r with |r| <= ln(2) / 2. Exactly 0 below -87.7, where masked scores lie.
// It takes several vectors stage by stage, because one alone is a chain of dependent steps.
template <int kCount>
ALWAYS_INLINE void exponentiate(Floats (&x)[kCount]) {
  Floats rounded[kCount], series[kCount];
  UNROLL for (int i = 0; i < kCount; ++i) x[i] = min(splat(88.f), max(splat(-88.f), x[i]));
  UNROLL for (int i = 0; i < kCount; ++i) rounded[i] = fma(x[i], splat(1.44269504f), splat(kRounder + 127));
  UNROLL for (float part_of_ln2 : {0.693359375f, -2.12194440e-4f})
    UNROLL for (int i = 0; i < kCount; ++i) x[i] = fma(rounded[i] - (kRounder + 127), splat(-part_of_ln2), x[i]);
  // A minimax fit of e^r, within 1e-7 of its value.
  UNROLL for (int i = 0; i < kCount; ++i) series[i] = splat(0.00829031431f);
  UNROLL for (float term : {0.0418979468f, 0.166676363f, 0.499991494f, 0.999999707f, 1.f})
    UNROLL for (int i = 0; i < kCount; ++i) series[i] = fma(series[i], x[i], splat(term));
  UNROLL for (int i = 0; i < kCount; ++i) x[i] = series[i] * (Floats)((Ints)rounded[i] << 23);
}

ALWAYS_INLINE Floats exp(Floats x) {
  Floats one[] = {x};
  exponentiate(one);
  return one[0];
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
