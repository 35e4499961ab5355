// Binary cross-entropy of a logit, and its slope.
#pragma once

#include "common/portable.h"

namespace sl {

// +1 for label 0 and −1 for label 1: the loss is then softplus(sign · logit).
SL_INLINE constexpr float label_sign(uint8_t label) { return label != 0 ? -1.0F : 1.0F; }

// log(1 + e) for e in [0, 1], as 2 atanh(s) with s ≤ ⅓. The first term left out is under 2e-8 of
// it.
template <class T>
SL_INLINE T log1p_unit(T e) {
  const T s = quotient(e, e + T(2));
  T series = T(2.0F / 13);
  for (int k = 11; k > 0; k -= 2) series = mul_add(series, s * s, T(2.0F / static_cast<float>(k)));
  return s * series;
}

template <class T>
struct Logistic {
  T loss;
  T slope;  // σ(logit) − label
};

// A sign of 0 marks padding, and gives 0 for both. Neither result cancels when the fit is good.
template <class T>
SL_INLINE Logistic<T> logistic(T logit, T sign) {
  const T margin = sign * logit;
  const T e = exp_nonpositive(T(0) - magnitude(margin));
  const T loss = if_positive(margin, margin, T(0)) + log1p_unit(e);
  return {magnitude(sign) * loss, sign * quotient(if_positive(margin, T(1), e), e + T(1))};
}

// In float64, for the loss that is reported.
SL_INLINE double exact_loss(double logit, uint8_t label) {
  const double margin = label != 0 ? -logit : logit;
  return (margin > 0 ? margin : 0) + log1p(exp(-fabs(margin)));
}

}  // namespace sl
