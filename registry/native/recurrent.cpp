// The plain cell of models/recurrent.py, forwards and backwards, with a trial in each lane.
#include "layers.h"

namespace {

enum Activation { RELU, TANH, SIGMOID, LINEAR };
enum Loss { NO_LOSS, LABELS, DISTRIBUTION, SQUARES };

// The synapses of unit i are those from firsts[i] to firsts[i + 1]. Each has a unit at its other end, and
// a place among the weights.
struct Synapses { const int32_t *firsts, *others, *places; };

struct Weights { Layer encoder, input, recurrent, readout; };
struct Options {
  Synapses incoming, outgoing;  // Null if the recurrent matrix is used whole.
  int units, inputs, outputs, cue, activation, recurrent_count;
  float time_constant, noise, penalty;
};

// Matrices have a row for each running trial of each step, as in torch's PackedSequence.
// With `outputs`, a call goes forwards alone. Otherwise it adds to the gradients: those of `weight` times the sum
// of a loss and the penalty, or else those that follow from `d_outputs` and `d_states`.
struct Call {
  const int64_t* sizes;  // (time,): the trials that are running, which are the first ones
  const float *inputs, *noise;
  const float* start;  // (trial, cue) for the encoder; with no encoder, the states before the first step
  float *outputs, *states;
  const float *d_outputs, *d_states;
  const void* targets;  // (row,) of int64 for LABELS; otherwise (row, output)
  int time, kind;
  float weight, loss, penalty;
};

// y += the sparse matrix times x.
void add_sparse(V* __restrict y, const V* x, const Synapses& synapses, const float* values, int units) {
  for (int i = 0, k = 0; i < units; i++) {
    V sum = y[i], second = {};
    const int end = synapses.firsts[i + 1];
    for (; k + 2 <= end; k += 2) sum += values[k] * x[synapses.others[k]], second += values[k + 1] * x[synapses.others[k + 1]];
    if (k < end) sum += values[k] * x[synapses.others[k]], k++;
    y[i] = sum + second;
  }
}

// sums[synapse] += the gradient at its unit times the state at its other end, a few steps at a time.
template <int Steps = 4> void add_pairs(V* __restrict sums, const Synapses& synapses, Sheet x, Sheet dy, Span span) {
  int t = span.first;
  for (; t + Steps <= span.end; t += Steps)
    for (int i = 0, k = 0; i < dy.channels; i++) {
      V g[Steps];
      UNROLL for (int s = 0; s < Steps; s++) g[s] = dy[t + s][i];
      for (const int end = synapses.firsts[i + 1]; k < end; k++) {
        V sum = sums[k];
        UNROLL for (int s = 0; s < Steps; s++) sum += g[s] * x[t + s][synapses.others[k]];
        sums[k] = sum;
      }
    }
  if constexpr (Steps > 1) add_pairs<Steps / 2>(sums, synapses, x, dy, {t, span.end});
}

// The input layer, cut down to the channels that a group uses. Of a one-hot rule those are L at most.
class UsedInputs {
  const Layer whole;
  const long units, channels;
  std::vector<int> used;
  std::vector<float> weight, d_weight;

 public:
  Sheet x;
  Layer layer = whole;

  UsedInputs(Layer input, Sheet given, int time, int units) : whole(input), units(units), channels(given.channels), x(given) {
    for (int c = 0; c < channels; c++) {
      Bits any = {};
      for (int t = 0; t < time; t++) any |= (Bits)x[t][c];
      if (const Bits none = {}; std::memcmp(&any, &none, sizeof any)) used.push_back(c);
    }
    if (used.empty() || 4 * long(used.size()) > 3 * channels) return;  // It would not repay the copies.
    x.channels = used.size();
    for (int t = 0; t < time; t++)
      for (int k = 0; k < x.channels; k++) x[t][k] = x[t][used[k]];
    weight.resize(units * used.size()), d_weight.resize(whole.d_weight ? weight.size() : 0);
    for (long i = 0; i < units; i++)
      for (int k = 0; k < x.channels; k++) weight[i * x.channels + k] = whole.weight[i * channels + used[k]];
    layer = {weight.data(), whole.bias, d_weight.data(), whole.d_bias};
  }

  void backward(Sheet d_drive, Span span) {
    weight_gradient(layer, x, d_drive, span);
    for (long i = 0; i < units && x.channels < channels; i++)
      for (int k = 0; k < x.channels; k++) whole.d_weight[i * channels + used[k]] += d_weight[i * x.channels + k];
  }
};

class Recurrent : Options {
  const Weights& weights;
  Call& call;
  const bool is_sparse = incoming.firsts, is_leaky = time_constant != 1;
  const int synapses = is_sparse ? incoming.firsts[units] : 0;
  std::vector<int64_t> firsts{0};  // The first row of each step, and then the number of rows.
  std::vector<float> incoming_values, outgoing_values;
  V* d_synapses = nullptr;
  double loss = 0;

  void activate(V* x) const {
    if (activation == RELU) std::transform(x, x + units, x, [](V z) { return vrelu(z); });
    if (activation == TANH) std::transform(x, x + units, x, [](V z) { return vtanh(z); });
    if (activation == SIGMOID) std::transform(x, x + units, x, [](V z) { return vsigmoid(z); });
  }

  void activate_backward(V* __restrict g, const V* y) const {
    if (activation == RELU) std::transform(g, g + units, y, g, [](V d, V out) { return out > 0 ? d : V{}; });
    if (activation == TANH) std::transform(g, g + units, y, g, [](V d, V out) { return d * (1 - out * out); });
    if (activation == SIGMOID) std::transform(g, g + units, y, g, [](V d, V out) { return d * out * (1 - out); });
  }

  void add_rows(V* y, const float* matrix, const Rows& rows, float scale = 1) const {
    Scratch scratch;
    V* added = Scratch::take(units);
    gather(added, matrix, rows, units);
    for (int i = 0; i < units; i++) y[i] += scale * added[i];
  }

  // Adds one step to the loss, and turns its outputs into their gradient.
  void score(V* y, const Rows& rows, V is_running) {
    const float weight = call.weight / firsts.back() / (call.kind == SQUARES ? outputs : 1);
    if (call.kind == LABELS) {
      loss += cross_entropy(y, outputs, (const int64_t*)call.targets, rows, weight);
      return;
    }
    Scratch scratch;
    V *target = Scratch::take(outputs), losses = {}, mass = {};
    gather(target, (const float*)call.targets, rows, outputs);
    if (call.kind == SQUARES) {
      for (int c = 0; c < outputs; c++) {
        const V error = (y[c] - target[c]) * is_running;
        losses += error * error, y[c] = 2 * weight * error;
      }
    } else {
      for (int c = 0; c < outputs; c++) losses -= target[c] * y[c], mass += target[c];
      const auto [top, sum] = softmax(y, outputs);
      for (int l = 0; l < L; l++) losses[l] += mass[l] * (top[l] + std::log(sum[l]));
      for (int c = 0; c < outputs; c++) y[c] = weight * (mass * y[c] - target[c]);
    }
    for (int l = 0; l < L; l++) loss += weight * losses[l];
  }

  // The L trials from `first` on. `before[t]` is the state that step t starts from, and so `after[t - 1]`.
  void run_group(int first) {
    Scratch scratch;
    std::vector<Rows> rows;
    for (int t = 0; t < call.time && call.sizes[t] > first; t++) {
      Rows& now = rows.emplace_back();
      for (int l = 0; l < L; l++) now.of[l] = first + l < call.sizes[t] ? firsts[t] + first + l : -1;
    }
    auto running = [&](int t) {
      V ones;
      for (int l = 0; l < L; l++) ones[l] = rows[t].of[l] >= 0;
      return ones;
    };
    const int time = rows.size();
    const Span whole{0, time};
    const Sheet given = sheet(time, inputs), cues = sheet(1, cue), y = sheet(time, outputs);
    const Sheet before = sheet(time + 1, units), after = before.from(1), targets = is_leaky ? sheet(time, units) : after;

    if (weights.encoder.weight) gather(cues[0], call.start, rows[0], cue), linear(before, weights.encoder, cues, {0, 1});
    else if (call.start) gather(before[0], call.start, rows[0], units);
    else std::fill_n(before[0], units, V{});
    for (int t = 0; t < time; t++) gather(given[t], call.inputs, rows[t], inputs);
    UsedInputs input(weights.input, given, time, units);
    linear(targets, input.layer, input.x, whole);
    for (int t = 0; t < time; t++) {
      if (call.noise) add_rows(targets[t], call.noise, rows[t], noise);
      if (is_sparse) add_sparse(targets[t], before[t], incoming, incoming_values.data(), units);
      else linear(targets, weights.recurrent, before, {t, t + 1}, ADD);
      activate(targets[t]);
      for (int i = 0; i < units && is_leaky; i++) after[t][i] = before[t][i] + (targets[t][i] - before[t][i]) * (1 / time_constant);
      if (rows[t].of[L - 1] >= 0) continue;
      const V ones = running(t);  // A trial that is over must not run on to infinity, which times 0 is NaN.
      for (int i = 0; i < units; i++) after[t][i] *= ones;
    }
    if (call.outputs || call.kind) linear(y, weights.readout, after, whole);
    if (call.outputs) {
      for (int t = 0; t < time; t++) scatter(call.outputs, y[t], rows[t], outputs);
      for (int t = 0; t < time && call.states; t++) scatter(call.states, after[t], rows[t], units);
      return;
    }

    for (int t = 0; t < time; t++) call.kind ? score(y[t], rows[t], running(t)) : gather(y[t], call.d_outputs, rows[t], outputs);
    const Sheet d_before = sheet(time + 1, units), d_after = d_before.from(1);
    std::fill_n(d_before[0], units, V{});
    weight_gradient(weights.readout, after, y, whole), input_gradient(d_after, weights.readout, y, whole);
    for (int t = time - 1; t >= 0; t--) {  // d_after[t] becomes the gradient of the step's drive.
      if (call.d_states) add_rows(d_after[t], call.d_states, rows[t]);
      for (int i = 0; i < units && is_leaky; i++) {
        d_before[t][i] += d_after[t][i] * (1 - 1 / time_constant);
        d_after[t][i] *= 1 / time_constant;
      }
      activate_backward(d_after[t], targets[t]);
      if (!t && !weights.encoder.weight) break;
      if (is_sparse) add_sparse(d_before[t], d_after[t], outgoing, outgoing_values.data(), units);
      else input_gradient(d_before, weights.recurrent, d_after, {t, t + 1}, ADD);
    }
    if (is_sparse) add_pairs(d_synapses, incoming, before, d_after, whole);
    else weight_gradient(weights.recurrent, before, d_after, whole);
    if (weights.encoder.weight) weight_gradient(weights.encoder, cues, d_before, {0, 1});
    input.backward(d_after, whole);
  }

  void add_penalty() {
    const float* w = weights.recurrent.weight;
    float *d = weights.recurrent.d_weight, slope = 2 * call.weight * penalty, total = 0;
    V squares = {};
    int k = 0;
    for (; k + L <= recurrent_count; k += L) squares += load(w + k) * load(w + k), store(d + k, load(d + k) + slope * load(w + k));
    for (; k < recurrent_count; k++) total += w[k] * w[k], d[k] += slope * w[k];
    add_totals(&total, &squares, 1);
    call.penalty = penalty * total;
  }

 public:
  Recurrent(const Options& options, const Weights& weights, Call& call) : Options(options), weights(weights), call(call) {
    for (int k = 0; k < synapses; k++) {
      incoming_values.push_back(weights.recurrent.weight[incoming.places[k]]);
      outgoing_values.push_back(weights.recurrent.weight[outgoing.places[k]]);
    }
    for (int t = 0; t < call.time; t++) firsts.push_back(firsts.back() + call.sizes[t]);
  }

  Status run() {
    for (int64_t row = 0; row < firsts.back() && call.kind == LABELS; row++)
      if (((const uint64_t*)call.targets)[row] >= uint64_t(outputs)) return OUT_OF_RANGE;
    if (!call.outputs) d_synapses = zeros(1, synapses)[0];
    for (int first = 0; first < call.sizes[0]; first += L) run_group(first);
    if (call.outputs) return DONE;
    std::vector<float> totals(synapses);
    add_totals(totals.data(), d_synapses, synapses);
    for (int k = 0; k < synapses; k++) weights.recurrent.d_weight[incoming.places[k]] += totals[k];
    if (call.kind && penalty) add_penalty();
    call.loss = loss / call.weight;
    return DONE;
  }
};

}  // namespace

EXPORT int recurrent(const void* options, const void* weights, void* call) {
  return guarded([&] { return Recurrent(*(const Options*)options, *(const Weights*)weights, *(Call*)call).run(); });
}
