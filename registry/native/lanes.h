// Vectors whose lanes are separate trials, and the memory that holds them. LANES is set by the compiler's flags.
#pragma once
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#define EXPORT extern "C" __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

constexpr int L = LANES;
typedef float V __attribute__((vector_size(4 * L)));
typedef uint32_t Bits __attribute__((vector_size(4 * L)));

// The time steps from `first` up to, but not including, `end`.
struct Span { int first, end; };

// Activations: sheet[time][channel] is a vector of trials.
struct Sheet {
  V* data;
  long stride;
  int channels;
  V* operator[](long time) const { return data + time * stride; }
  Sheet part(int first, int count) const { return {data + first, stride, count}; }
  Sheet from(int time) const { return {(*this)[time], stride, channels}; }
};

// Scratch memory, which later calls reuse. What is taken during a Scratch's life is given back at its end.
class Scratch {
  static inline thread_local std::vector<std::vector<V>> blocks;
  static inline thread_local size_t used = 0;
  const size_t outer = used;

 public:
  ~Scratch() { used = outer; }
  static V* take(size_t count) {
    if (used == blocks.size()) blocks.emplace_back();
    std::vector<V>& block = blocks[used++];
#ifdef __SANITIZE_ADDRESS__
    block = std::vector<V>(count, V{} + NAN);  // So that reading too far, or too early, shows.
#endif
    if (block.size() < count) block = std::vector<V>(count);
    return block.data();
  }
};

// The stride is odd, since a power of two would put every step in the same lines of the cache.
static Sheet sheet(int time, int channels) {
  return {Scratch::take(size_t(time) * (channels | 1)), channels | 1, channels};
}
static Sheet zeros(int time, int channels) {
  Sheet made = sheet(time, channels);
  std::fill_n(made.data, time * made.stride, V{});
  return made;
}

enum Status { DONE, OUT_OF_RANGE, OUT_OF_MEMORY };

// Runs one call of the interface. Subnormal numbers count as 0 meanwhile, since some processors crawl on them.
template <class Work> static int guarded(Work work) {
#ifdef __SSE2__
  struct Flushing {
    const unsigned mode = _mm_getcsr();
    Flushing() { _mm_setcsr(mode | 0x8040); }
    ~Flushing() { _mm_setcsr(mode); }
  } flushing;
#endif
  try {
    Scratch scratch;
    return work();
  } catch (const std::exception&) {  // Only allocations throw.
    return OUT_OF_MEMORY;
  }
}

INLINE V all(float value) { return value - V{}; }
INLINE V load(const float* from) { V v; std::memcpy(&v, from, sizeof v); return v; }
INLINE void store(float* to, V v) { std::memcpy(to, &v, sizeof v); }
INLINE V vabs(V x) { return (V)((Bits)x & 0x7fffffff); }
INLINE V vrelu(V x) { return x <= 0 ? V{} : x; }  // NaN stays NaN.
INLINE V vsqrt(V x) {
  for (int l = 0; l < L; l++) x[l] = std::sqrt(x[l]);
  return x;
}

// For x ≤ 0, exp(x) = scale · (1 + rest), where scale is a power of 2 and rest comes from Taylor's series.
struct Exponential { V scale, rest; };
INLINE Exponential split_exp(V x) {
  constexpr float ROUNDER = 12582912.f + 127;  // Adding it leaves the biased exponent in the lowest bits.
  x = x < -88.f ? all(-88.f) : x;              // There the scale is 0.
  const V rounded = x * 1.44269504f + ROUNDER, n = rounded - ROUNDER;
  const V r = x - n * 0.693359375f + n * 2.12194440e-4f;
  const V series = .5f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f + r * (1 / 720.f))));
  return {(V)((Bits)rounded << 23), r + r * r * series};
}
INLINE V vexp(V x) { auto [scale, rest] = split_exp(x); return scale + scale * rest; }
INLINE V vsigmoid(V x) { const V e = vexp(-vabs(x)); return (x < 0 ? e : all(1)) / (1 + e); }
INLINE V vtanh(V x) {
  auto [scale, rest] = split_exp(-2 * vabs(x));
  const V less_one = (scale - 1) + scale * rest, size = -less_one / (2 + less_one);  // Exact near 0.
  return x < 0 ? -size : size;
}

// Of a and b, takes the lanes in whose number `Bit` is `Set`, a run of each in turn.
template <int Bit, int Set, size_t... I> INLINE V interleaved(V a, V b, std::index_sequence<I...>) {
#ifdef __clang__
  return __builtin_shufflevector(a, b, (I & Bit ? L + I - Bit + Set : I + Set)...);
#else
  return __builtin_shuffle(a, b, Bits{(I & Bit ? L + I - Bit + Set : I + Set)...});
#endif
}
template <int Bit = L / 2> INLINE void transpose(V (&square)[L]) {
  UNROLL for (int i = 0; i < L; i++) {
    if (i & Bit) continue;
    const V a = square[i], b = square[i | Bit];
    square[i] = interleaved<Bit, 0>(a, b, std::make_index_sequence<L>());
    square[i | Bit] = interleaved<Bit, Bit>(a, b, std::make_index_sequence<L>());
  }
  if constexpr (Bit > 1) transpose<Bit / 2>(square);
}

// For each lane, the number of its row in one of torch's matrices; or -1, if it has none.
struct Rows { int64_t of[L]; };

// y[channel][lane] = matrix[row of lane][channel], or 0.
static void gather(V* y, const float* matrix, const Rows& rows, int channels) {
  int c = 0;
  for (V square[L]; c + L <= channels; c += L) {
    UNROLL for (int l = 0; l < L; l++) square[l] = rows.of[l] < 0 ? V{} : load(matrix + rows.of[l] * channels + c);
    transpose(square);
    UNROLL for (int k = 0; k < L; k++) y[c + k] = square[k];
  }
  for (; c < channels; c++)
    for (int l = 0; l < L; l++) y[c][l] = rows.of[l] < 0 ? 0 : matrix[rows.of[l] * channels + c];
}

// matrix[row of lane][channel] += x[channel][lane]
static void scatter(float* matrix, const V* x, const Rows& rows, int channels) {
  int c = 0;
  for (V square[L]; c + L <= channels; c += L) {
    UNROLL for (int k = 0; k < L; k++) square[k] = x[c + k];
    transpose(square);
    UNROLL for (int l = 0; l < L; l++) {
      if (rows.of[l] < 0) continue;
      float* to = matrix + rows.of[l] * channels + c;
      store(to, load(to) + square[l]);
    }
  }
  for (; c < channels; c++)
    for (int l = 0; l < L; l++)
      if (rows.of[l] >= 0) matrix[rows.of[l] * channels + c] += x[c][l];
}

// totals[channel] += the sum over lanes of x[channel]
static void add_totals(float* totals, const V* x, long channels) {
  long c = 0;
  for (V square[L]; c + L <= channels; c += L) {
    UNROLL for (int k = 0; k < L; k++) square[k] = x[c + k];
    transpose(square);
    UNROLL for (int l = 1; l < L; l++) square[0] += square[l];
    store(totals + c, load(totals + c) + square[0]);
  }
  for (; c < channels; c++)
    for (int l = 0; l < L; l++) totals[c] += x[c][l];
}
