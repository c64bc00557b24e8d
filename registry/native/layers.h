// The linear layer and the softmax, forwards and backwards, which both models use.
#pragma once
#include "lanes.h"

// As torch holds them: the weight is (out, in). What a layer lacks, or a pass does not need, is null.
struct Layer {
  const float *weight, *bias;
  float *d_weight, *d_bias;
  Layer from_output(long first, int in) const {
    auto moved = [](auto* place, long by) { return place ? place + by : place; };
    return {weight + first * in, moved(bias, first), moved(d_weight, first * in), moved(d_bias, first)};
  }
};

enum Mode { SET, ADD };

// y (+)= W x + b, where W's entry (o, i) is weight[o * out_step + i * in_step].
struct Product {
  Sheet y, x;
  const float *weight, *bias;
  long out_step, in_step;
  Mode mode;

  // A tile of steps by outputs is summed in registers. The outputs left over go to narrower tiles.
  template <int Steps, int Outputs> void tiles(int t, int o = 0) const {
    for (; o + Outputs <= y.channels; o += Outputs) {
      V sums[Steps][Outputs];
      UNROLL for (int k = 0; k < Outputs; k++)
        UNROLL for (int s = 0; s < Steps; s++) sums[s][k] = all(bias ? bias[o + k] : 0);
      const float* w = weight + o * out_step;
      for (const V *in = x[t], *end = in + x.channels; in < end; in++, w += in_step)
        UNROLL for (int k = 0; k < Outputs; k++)
          UNROLL for (int s = 0; s < Steps; s++) sums[s][k] += w[k * out_step] * in[s * x.stride];
      UNROLL for (int s = 0; s < Steps; s++) {
        V* out = y[t + s] + o;
        UNROLL for (int k = 0; k < Outputs; k++) out[k] = mode == ADD ? out[k] + sums[s][k] : sums[s][k];
      }
    }
    if constexpr (Outputs > 1) tiles<Steps, Outputs / 2>(t, o);
  }

  void over(Span span) const {
    int t = span.first;
    for (; t + 3 <= span.end && t + 4 != span.end; t += 3) tiles<3, 4>(t);
    for (; t + 2 <= span.end; t += 2) tiles<2, 4>(t);
    if (t < span.end) tiles<1, 8>(t);
  }
};

static void linear(Sheet y, Layer layer, Sheet x, Span span, Mode mode = SET) {
  Product{y, x, layer.weight, layer.bias, x.channels, 1, mode}.over(span);
}
static void input_gradient(Sheet dx, Layer layer, Sheet dy, Span span, Mode mode = SET) {
  Product{dx, dy, layer.weight, nullptr, 1, dx.channels, mode}.over(span);
}

// dW += dy xᵀ sums over the lanes too. So a strip of x is transposed, which puts its channels in the lanes.
struct OuterProduct {
  static constexpr int STEPS = 256 / L;  // So many keep a strip in the first cache.
  float* d_weight;
  Sheet dy, x;
  Span span;

  template <int Vectors> void strip(int i) const {
    V turned[STEPS][L][Vectors], square[L];
    for (int t = span.first; t < span.end; t++)
      for (int v = 0, c = i; v < Vectors; v++, c += L) {
        UNROLL for (int k = 0; k < L; k++) square[k] = c + k < x.channels ? x[t][c + k] : V{};
        transpose(square);
        UNROLL for (int l = 0; l < L; l++) turned[t - span.first][l][v] = square[l];
      }
    tiles<Vectors, (Vectors > 1 ? 4 : 8)>(turned[0], i, 0);
  }

  template <int Vectors, int Outputs> void tiles(const V (*turned)[Vectors], int i, int o) const {
    for (; o + Outputs <= dy.channels; o += Outputs) {
      V sums[Outputs][Vectors] = {};
      const V(*row)[Vectors] = turned;
      for (int t = span.first; t < span.end; t++) {
        const float* g = reinterpret_cast<const float*>(dy[t] + o);
        _Pragma("GCC unroll 1") for (int l = 0; l < L; l++, row++)
          UNROLL for (int k = 0; k < Outputs; k++)
            UNROLL for (int v = 0; v < Vectors; v++) sums[k][v] += g[k * L + l] * (*row)[v];
      }
      UNROLL for (int k = 0; k < Outputs; k++)
        UNROLL for (int v = 0; v < Vectors; v++) add(o + k, i + v * L, sums[k][v]);
    }
    if constexpr (Outputs > 1) tiles<Vectors, Outputs / 2>(turned, i, o);
  }

  void add(long o, int i, V sums) const {
    float* to = d_weight + o * x.channels + i;
    if (i + L <= x.channels) return store(to, load(to) + sums);
    for (int l = 0; l < x.channels - i; l++) to[l] += sums[l];
  }

  void run() const {
    int i = 0, left = (x.channels + L - 1) / L;
    for (; left >= 3 && left != 4; left -= 3, i += 3 * L) strip<3>(i);
    for (; left >= 2; left -= 2, i += 2 * L) strip<2>(i);
    if (left) strip<1>(i);
  }
};

static void weight_gradient(Layer layer, Sheet x, Sheet dy, Span span) {
  for (int t = span.first; t < span.end; t += OuterProduct::STEPS)
    OuterProduct{layer.d_weight, dy, x, {t, std::min(t + OuterProduct::STEPS, span.end)}}.run();
  if (!layer.bias) return;
  Scratch scratch;
  V* sums = zeros(1, dy.channels)[0];
  for (int t = span.first; t < span.end; t++)
    for (int o = 0; o < dy.channels; o++) sums[o] += dy[t][o];
  add_totals(layer.d_bias, sums, dy.channels);
}

// Adds to the layer's gradients, and returns its input's.
static Sheet linear_backward(Layer layer, Sheet x, Sheet dy, Span span) {
  weight_gradient(layer, x, dy, span);
  Sheet dx = sheet(span.end, x.channels);
  input_gradient(dx, layer, dy, span);
  return dx;
}

// Turns scores into probabilities, in place. Each was exp(score - top) / sum.
struct Normaliser { V top, sum; };
INLINE Normaliser softmax(V* scores, int count) {
  V top = scores[0], sum = {};
  for (int i = 1; i < count; i++) top = scores[i] > top ? scores[i] : top;
  for (int i = 0; i < count; i++) sum += scores[i] = vexp(scores[i] - top);
  const V share = 1 / sum;
  for (int i = 0; i < count; i++) scores[i] *= share;
  return {top, sum};
}

// Returns the cross-entropy of the lanes that have a row in `labels`, and turns the logits into its gradient.
// Both are multiplied by `weight`.
static double cross_entropy(V* logits, int classes, const int64_t* labels, const Rows& rows, float weight) {
  V chosen = {}, weights = {};
  for (int l = 0; l < L; l++)
    if (rows.of[l] >= 0) chosen[l] = logits[labels[rows.of[l]]][l], weights[l] = weight;
  const auto [top, sum] = softmax(logits, classes);
  for (int c = 0; c < classes; c++) logits[c] *= weights;
  double loss = 0;
  for (int l = 0; l < L; l++) {
    if (rows.of[l] < 0) continue;
    loss += top[l] - chosen[l] + std::log(sum[l]);
    logits[labels[rows.of[l]]][l] -= weight;
  }
  return weight * loss;
}
