// What lets one formula serve the CPU's vectors and the GPU's threads.
#pragma once

#include <cmath>
#include <cstdint>

// Always inlined, because a shared inline function is a weak symbol: the linker could keep the
// AVX-512 copy and hand it to the baseline kernels.
#ifdef __CUDACC__
#define SL_INLINE __host__ __device__ __forceinline__
#else
#define SL_INLINE inline __attribute__((always_inline))
#endif

namespace sl {

template <class T>
SL_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
SL_INLINE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
SL_INLINE constexpr T ceil_div(T a, T b) {
  return a / b + (a % b != 0);
}

// The scalar forms of what cpu/vectors.h defines for vectors. Contraction is off in every build,
// so a product is fused only where mul_add says so.
SL_INLINE float mul_add(float a, float b, float c) { return fmaf(a, b, c); }
SL_INLINE float root(float a) { return sqrtf(a); }
SL_INLINE float magnitude(float a) { return fabsf(a); }
SL_INLINE float relu(float a) { return fmaxf(a, 0.0F); }
SL_INLINE float if_positive(float test, float yes, float no) { return test > 0 ? yes : no; }

// Fused where that is one instruction. Every error bound on doubles holds either way.
SL_INLINE double mul_add(double a, double b, double c) {
#if defined(__CUDA_ARCH__) || defined(__FP_FAST_FMA)
  return fma(a, b, c);
#else
  return a * b + c;
#endif
}

#ifdef __CUDA_ARCH__
SL_INLINE float quotient(float a, float b) { return __fdividef(a, b); }
SL_INLINE float exp_nonpositive(float a) { return __expf(a); }
#else
SL_INLINE float quotient(float a, float b) { return a / b; }
SL_INLINE float exp_nonpositive(float a) { return expf(a); }
#endif

}  // namespace sl
