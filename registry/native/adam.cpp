// Clipping and a step of Adam or AdamW, on the tensors that torch's optimizer keeps.
#include "lanes.h"

namespace {

struct Parameter {
  float *weight, *gradient, *mean, *square, *steps;
  int64_t count;
  double peak_rate, decay;
};
struct Options { double first_beta, second_beta, eps, clip, factor; int is_decoupled, parameters; };

double sum_of_squares(const float* x, int64_t count) {
  double total = 0;
  for (int64_t k = 0; k < count;) {  // In runs, which are short enough for float32.
    V sums[4] = {};
    const int64_t end = std::min<int64_t>(count, k + 4096);
    for (; k + 4 * L <= end; k += 4 * L)
      UNROLL for (int v = 0; v < 4; v++) sums[v] += load(x + k + v * L) * load(x + k + v * L);
    for (; k < end; k++) total += x[k] * x[k];
    for (int l = 0; l < L; l++) total += sums[0][l] + sums[1][l] + sums[2][l] + sums[3][l];
  }
  return total;
}

void step(const Parameter& p, const Options& options, float clipping) {
  const double steps = ++*p.steps, rate = p.peak_rate * options.factor;
  const float size = rate / (1 - std::pow(options.first_beta, steps));
  const float unbias = 1 / std::sqrt(1 - std::pow(options.second_beta, steps));
  const float first = 1 - options.first_beta, second = 1 - options.second_beta, kept = options.second_beta, eps = options.eps;
  const float shrink = options.is_decoupled ? 1 - rate * p.decay : 1, pull = options.is_decoupled ? 0 : p.decay;
  auto update = [&](float* weight, float* gradient, float* mean, float* square) {
    const V w = load(weight), g = clipping * load(gradient) + pull * w;
    const V m = load(mean) + first * (g - load(mean)), s = kept * load(square) + second * g * g;
    store(mean, m), store(square, s), store(weight, shrink * w - size * m / (vsqrt(s) * unbias + eps));
  };
  int64_t k = 0;
  for (; k + L <= p.count; k += L) update(p.weight + k, p.gradient + k, p.mean + k, p.square + k);
  float *arrays[] = {p.weight, p.gradient, p.mean, p.square}, ends[4][L] = {};
  for (int a = 0; a < 4; a++) std::copy(arrays[a] + k, arrays[a] + p.count, ends[a]);
  update(ends[0], ends[1], ends[2], ends[3]);
  for (int a = 0; a < 4; a++) std::copy_n(ends[a], p.count - k, arrays[a] + k);
}

}  // namespace

EXPORT int adam(const void* given, const void* table) {
  return guarded([&] {
    const Options& options = *(const Options*)given;
    const Parameter* parameters = (const Parameter*)table;
    double squares = 0;
    for (int i = 0; i < options.parameters && options.clip; i++) squares += sum_of_squares(parameters[i].gradient, parameters[i].count);
    const float clipping = options.clip ? std::min(options.clip / (std::sqrt(squares) + 1e-6), 1.) : 1;
    for (int i = 0; i < options.parameters; i++) step(parameters[i], options, clipping);
    return DONE;
  });
}
