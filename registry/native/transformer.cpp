// The transformer of models/language/transformer.py, forwards and backwards, with a document in each lane.
#include "layers.h"

namespace {

enum Norm { LAYER, RMS, NO_NORM };
enum Activation { GELU, RELU, SILU, SWIGLU };
enum Encoding { LEARNED, ROTARY, SINUSOIDAL, NO_ENCODING };

struct Block { Layer attention_norm, qkv, attention_out, mlp_norm, mlp_in, mlp_out; };
struct Weights { Layer embedding, position, final_norm, readout; Block blocks[]; };
struct Options { int blocks, width, heads, hidden, vocabulary, positions, norm, activation, encoding; float base; };

// With `stream`, a call goes forwards alone. With `d_stream` it adds to the gradients. With neither, it adds
// those of `weight` times the mean cross-entropy of each wanted place's next token, and sets `loss` to that mean.
struct Call {
  const int64_t* tokens;  // (batch, time), or (batch, time + 1) for a loss
  const bool* wanted;     // (batch, time)
  float* stream;          // (wanted places, width): the residual stream after the last block
  const float* d_stream;
  int batch, time;
  float weight, loss;
};

struct Normed { Sheet y, unit; V* scale; };

// The forward pass of one block, as far as the backward pass needs it.
struct Kept {
  Span span;  // Of the queries, and of all that follows them.
  Normed before_attention, before_mlp;
  Sheet qkv, patterns, mixed, hidden, slopes;
};

// out[s] = a · b[s] for the first `count` steps.
template <int Steps = 4> INLINE void dots(V* out, const V* a, Sheet b, int count, int s = 0) {
  for (; s + Steps <= count; s += Steps) {
    V sums[Steps] = {};
    for (int c = 0; c < b.channels; c++)
      UNROLL for (int k = 0; k < Steps; k++) sums[k] += a[c] * b[s + k][c];
    UNROLL for (int k = 0; k < Steps; k++) out[s + k] = sums[k];
  }
  if constexpr (Steps > 1) dots<Steps / 2>(out, a, b, count, s);
}

// out = the sum over the span of shares[s * step] · b[s].
template <int Channels = 8> INLINE void mix(V* out, const V* shares, long step, Sheet b, Span span, int c = 0) {
  for (; c + Channels <= b.channels; c += Channels) {
    V sums[Channels] = {};
    for (int s = span.first; s < span.end; s++)
      UNROLL for (int k = 0; k < Channels; k++) sums[k] += shares[s * step] * b[s][c + k];
    UNROLL for (int k = 0; k < Channels; k++) out[c + k] = sums[k];
  }
  if constexpr (Channels > 1) mix<Channels / 2>(out, shares, step, b, span, c);
}

class Transformer : Options {
  const Weights& weights;
  Call& call;
  const int size = width / heads, row_length = call.time + !(call.stream || call.d_stream);
  std::vector<float> cosines, sines;  // (time, pair of units), for positions that are not learned
  std::vector<int64_t> places;        // (batch, time): each wanted place's number, or -1
  int64_t place_count = 0;
  double loss = 0;

  Normed normalise(Layer layer, Sheet x, Span span) const {
    Normed out{sheet(span.end, width), sheet(span.end, width), Scratch::take(span.end)};
    for (int t = span.first; t < span.end; t++) {
      const V* in = x[t];
      V *y = out.y[t], *unit = out.unit[t], mean = {}, squares = {};
      if (norm == NO_NORM) { std::copy_n(in, width, y); continue; }
      if (norm == LAYER)
        for (int c = 0; c < width; c++) mean += in[c];
      mean /= float(width);
      for (int c = 0; c < width; c++) squares += (in[c] - mean) * (in[c] - mean);
      const V scale = out.scale[t] = 1 / vsqrt(squares / float(width) + 1e-5f);
      for (int c = 0; c < width; c++) {
        const V value = unit[c] = (in[c] - mean) * scale;
        y[c] = value * layer.weight[c] + (layer.bias ? layer.bias[c] : 0);
      }
    }
    return out;
  }

  // Adds to `dx`, as the residual stream does.
  void normalise_backward(Sheet dx, Layer layer, const Normed& kept, Sheet dy, Span span) const {
    const Sheet sums = zeros(2, width);
    for (int t = span.first; t < span.end; t++) {
      V *g = dy[t], *unit = kept.unit[t], *out = dx[t], mean = {}, along = {};
      if (norm == NO_NORM) {
        for (int c = 0; c < width; c++) out[c] += g[c];
        continue;
      }
      for (int c = 0; c < width; c++) {
        const V given = g[c], value = unit[c], scaled = g[c] = given * layer.weight[c];
        sums[0][c] += given * value, sums[1][c] += given;
        mean += scaled, along += scaled * value;
      }
      mean *= norm == LAYER ? 1.f / width : 0, along /= float(width);
      const V scale = kept.scale[t];
      for (int c = 0; c < width; c++) out[c] += scale * (g[c] - mean - along * unit[c]);
    }
    if (layer.weight) add_totals(layer.d_weight, sums[0], width);
    if (layer.bias) add_totals(layer.d_bias, sums[1], width);
  }

  // Turns each head's unit i with unit i + size / 2. A `sign` of -1 turns them back.
  void rotate(Sheet x, Span span, float sign) const {
    for (int t = span.first, half = size / 2; t < span.end && encoding == ROTARY; t++)
      for (V* head = x[t]; head < x[t] + width; head += size)
        for (int i = 0; i < half; i++) {
          const float cos = cosines[t * half + i], sin = sign * sines[t * half + i];
          const V first = head[i], second = head[half + i];
          head[i] = first * cos - second * sin, head[half + i] = second * cos + first * sin;
        }
  }

  void attend(Kept& kept) const {
    const auto [first, end] = kept.span;
    const float root = 1 / std::sqrt(float(size));
    rotate(kept.qkv, kept.span, 1), rotate(kept.qkv.part(width, width), {0, end}, 1);
    kept.patterns = sheet(heads * end, end), kept.mixed = sheet(end, width);
    for (int h = 0, c = 0; h < heads; h++, c += size)
      for (int t = first; t < end; t++) {
        V* pattern = kept.patterns[h * end + t];
        dots(pattern, kept.qkv[t] + c, kept.qkv.part(width + c, size), t + 1);
        for (int s = 0; s <= t; s++) pattern[s] *= root;
        softmax(pattern, t + 1);
        mix(kept.mixed[t] + c, pattern, 1, kept.qkv.part(2 * width + c, size), {0, t + 1});
      }
  }

  Sheet attend_backward(const Kept& kept, Sheet d_mixed) const {
    const auto [first, end] = kept.span;
    const float root = 1 / std::sqrt(float(size));
    const Sheet d_qkv = sheet(end, 3 * width), d_scores = sheet(end, end);
    for (int h = 0, c = 0; h < heads; h++, c += size) {
      const Sheet patterns = kept.patterns.from(h * end);
      for (int t = first; t < end; t++) {
        V *pattern = patterns[t], *d = d_scores[t], mean = {};
        dots(d, d_mixed[t] + c, kept.qkv.part(2 * width + c, size), t + 1);
        for (int s = 0; s <= t; s++) mean += d[s] * pattern[s];
        for (int s = 0; s <= t; s++) d[s] = (d[s] - mean) * pattern[s] * root;
        mix(d_qkv[t] + c, d, 1, kept.qkv.part(width + c, size), {0, t + 1});
      }
      for (int s = 0; s < end; s++) {
        const Span queries{std::max(s, first), end};
        mix(d_qkv[s] + width + c, d_scores[0] + s, d_scores.stride, kept.qkv.part(c, size), queries);
        mix(d_qkv[s] + 2 * width + c, patterns[0] + s, patterns.stride, d_mixed.part(c, size), queries);
      }
    }
    rotate(d_qkv, kept.span, -1), rotate(d_qkv.part(width, width), {0, end}, -1);
    return d_qkv;
  }

  // Writes the hidden units, and leaves in place of each of their inputs the slope with respect to it.
  void activate(V* __restrict out, V* __restrict in) const {
    if (activation == RELU)
      for (int i = 0; i < hidden; i++) out[i] = vrelu(in[i]), in[i] = in[i] > 0 ? all(1) : V{};
    else if (activation == GELU)
      for (int i = 0; i < hidden; i++) {  // The normal distribution, to 1e-7 (Abramowitz and Stegun, 26.2.17).
        const V z = in[i], density = .39894228f * vexp(-.5f * z * z), u = 1 / (1 + .2316419f * vabs(z));
        const V series = .31938153f + u * (-.356563782f + u * (1.781477937f + u * (-1.821255978f + u * 1.330274429f)));
        const V tail = density * u * series, below = z < 0 ? tail : 1 - tail;
        out[i] = z * below, in[i] = below + z * density;
      }
    else
      for (int i = 0; i < hidden; i++) {
        const V z = in[i], gate = vsigmoid(z), value = activation == SWIGLU ? in[hidden + i] : all(1);
        out[i] = z * gate * value, in[i] = gate * (1 + z * (1 - gate)) * value;
        if (activation == SWIGLU) in[hidden + i] = z * gate;
      }
  }

  Kept forward(const Block& block, Sheet x, Span span) const {
    const Span whole{0, span.end};
    Kept kept{span, normalise(block.attention_norm, x, whole), {}, sheet(span.end, 3 * width)};
    linear(kept.qkv.part(0, width), block.qkv, kept.before_attention.y, span);
    linear(kept.qkv.part(width, 2 * width), block.qkv.from_output(width, width), kept.before_attention.y, whole);
    attend(kept);
    linear(x, block.attention_out, kept.mixed, span, ADD);
    if (!hidden) return kept;
    kept.before_mlp = normalise(block.mlp_norm, x, span);
    kept.slopes = sheet(span.end, activation == SWIGLU ? 2 * hidden : hidden), kept.hidden = sheet(span.end, hidden);
    linear(kept.slopes, block.mlp_in, kept.before_mlp.y, span);
    for (int t = span.first; t < span.end; t++) activate(kept.hidden[t], kept.slopes[t]);
    linear(x, block.mlp_out, kept.hidden, span, ADD);
    return kept;
  }

  void backward(const Block& block, const Kept& kept, Sheet dx) const {
    const Span span = kept.span;
    if (Scratch scratch; hidden) {
      const Sheet d_hidden = linear_backward(block.mlp_out, kept.hidden, dx, span);
      for (int t = span.first; t < span.end; t++)
        for (V *slope = kept.slopes[t], *end = slope + kept.slopes.channels; slope < end; slope += hidden)
          for (int i = 0; i < hidden; i++) slope[i] *= d_hidden[t][i];
      const Sheet dy = linear_backward(block.mlp_in, kept.before_mlp.y, kept.slopes, span);
      normalise_backward(dx, block.mlp_norm, kept.before_mlp, dy, span);
    }
    Scratch scratch;
    const Sheet d_qkv = attend_backward(kept, linear_backward(block.attention_out, kept.mixed, dx, span));
    const Sheet y = kept.before_attention.y, d_kv = d_qkv.part(width, 2 * width), dy = sheet(span.end, width);
    const Layer kv = block.qkv.from_output(width, width);
    weight_gradient(block.qkv, y, d_qkv, span), input_gradient(dy, block.qkv, d_qkv, span);
    weight_gradient(kv, y, d_kv, {0, span.first}), input_gradient(dy, kv, d_kv, {0, span.first});
    normalise_backward(dx, block.attention_norm, kept.before_attention, dy, {0, span.end});
  }

  float position(int t, int c) const {
    if (encoding == SINUSOIDAL) return (c % 2 ? cosines : sines)[t * ((width + 1) / 2) + c / 2];
    return encoding == LEARNED && t < positions ? weights.position.weight[long(t) * width + c] : 0;
  }

  // Up to L documents, whose wanted places all lie in `span`. The last block skips the places before it.
  void run_group(const int* documents, int count, Span span) {
    Scratch scratch;
    auto rows = [&](auto row_of) {
      Rows found;
      for (int l = 0; l < L; l++) found.of[l] = l < count ? row_of(int64_t(documents[l])) : -1;
      return found;
    };
    auto tokens_at = [&](int t) { return rows([&](int64_t d) { return call.tokens[d * row_length + t]; }); };
    auto places_at = [&](int t) { return rows([&](int64_t d) { return places[d * call.time + t]; }); };

    const Sheet x = sheet(span.end, width);
    for (int t = 0; t < span.end; t++) {
      gather(x[t], weights.embedding.weight, tokens_at(t), width);
      for (int c = 0; c < width; c++) x[t][c] += position(t, c);
    }
    std::vector<Kept> kept;
    for (int b = 0; b < blocks; b++)
      kept.push_back(forward(weights.blocks[b], x, {b + 1 == blocks ? span.first : 0, span.end}));
    if (call.stream) {
      for (int t = span.first; t < span.end; t++) scatter(call.stream, x[t], places_at(t), width);
      return;
    }

    const Sheet dx = zeros(span.end, width);
    if (Scratch inner; call.d_stream) {
      for (int t = span.first; t < span.end; t++) gather(dx[t], call.d_stream, places_at(t), width);
    } else {
      const Normed features = normalise(weights.final_norm, x, span);
      const Sheet logits = sheet(span.end, vocabulary);
      linear(logits, weights.readout, features.y, span);
      for (int t = span.first; t < span.end; t++) {
        const Rows next = rows([&](int64_t d) { return call.wanted[d * call.time + t] ? d * row_length + t + 1 : -1; });
        loss += cross_entropy(logits[t], vocabulary, call.tokens, next, call.weight / place_count);
      }
      const Sheet dy = linear_backward(weights.readout, features.y, logits, span);
      normalise_backward(dx, weights.final_norm, features, dy, span);
    }
    for (int b = blocks - 1; b >= 0; b--) backward(weights.blocks[b], kept[b], dx);
    for (int t = 0; t < span.end; t++) {
      scatter(weights.embedding.d_weight, dx[t], tokens_at(t), width);
      if (encoding == LEARNED && t < positions) add_totals(weights.position.d_weight + long(t) * width, dx[t], width);
    }
  }

 public:
  Transformer(const Options& options, const Weights& weights, Call& call)
      : Options(options), weights(weights), call(call), places(long(call.batch) * call.time, -1) {
    const int units = encoding == ROTARY ? size : encoding == SINUSOIDAL ? width : 0;
    for (int t = 0; t < call.time; t++)
      for (int i = 0; i < units; i += 2) {
        const float angle = t * std::pow(base, -float(i) / units);
        cosines.push_back(std::cos(angle)), sines.push_back(std::sin(angle));
      }
  }

  // Documents of like length share a group, so that most padding is never computed.
  Status run() {
    std::vector<Span> spans(call.batch, {call.time, 0});
    std::vector<int> order;
    for (long d = 0; d < call.batch; d++) {
      for (int t = 0; t < row_length; t++)
        if (uint64_t(call.tokens[d * row_length + t]) >= uint64_t(vocabulary)) return OUT_OF_RANGE;
      for (int t = 0; t < call.time; t++)
        if (call.wanted[d * call.time + t])
          places[d * call.time + t] = place_count++, spans[d] = {std::min(spans[d].first, t), t + 1};
      if (spans[d].end) order.push_back(d);
    }
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return spans[a].end > spans[b].end; });
    for (size_t i = 0; i < order.size(); i += L) {
      const int count = std::min<size_t>(L, order.size() - i);
      Span span = spans[order[i]];
      for (int l = 1; l < count; l++) span.first = std::min(span.first, spans[order[i + l]].first);
      run_group(&order[i], count, span);
    }
    call.loss = place_count ? loss / call.weight : NAN;
    return DONE;
  }
};

}  // namespace

EXPORT int transformer(const void* options, const void* weights, void* call) {
  return guarded([&] { return Transformer(*(const Options*)options, *(const Weights*)weights, *(Call*)call).run(); });
}
