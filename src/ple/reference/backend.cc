// The formulas of docs/ple.md in float64. A fused kernel is its chain, through temporaries of the
// tensors' type.
#include "ple/backend.h"

#include <array>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "ple/indices.h"

namespace assay::ple {
namespace {

using Row = std::vector<double>;

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

Row read(const Tensor& x, Index offset, Index count) {
  Row row(count);
  for (Index d = 0; d < count; ++d) row[d] = read_scalar(x.type, x.data, offset + d);
  return row;
}

// The last axis, at the given indices of the others.
Row row_of(const Tensor& x, Index i, Index j = 0, Index k = 0) {
  return read(x, i * x.strides[0] + j * x.strides[1] + k * x.strides[2],
              x.shape[x.shape.rank() - 1]);
}

void put(const Row& row, const MutableTensor& x, Index i, Index j = 0, Index k = 0) {
  const Index offset = i * x.strides[0] + j * x.strides[1] + k * x.strides[2];
  for (Index d = 0; d < std::ssize(row); ++d) write_scalar(x.type, x.data, offset + d, row[d]);
}

class Temporary {
 public:
  Temporary(ElementType type, const Extents& shape)
      : view(nullptr, type, shape), values_(view.size()) {
    view.data = values_.data();
  }

  MutableTensor view;

 private:
  std::vector<double> values_;
};

template <typename Body>
void for_each_stream(const Shape& shape, const Threads& threads, const Body& body) {
  threads.for_each(shape.tokens * shape.streams,
                   [&](Index i, int) { body(i / shape.streams, i % shape.streams); });
}

Row norm(Row x, const Row& gains, Gains convention, double epsilon) {
  double squares = 0;
  for (const double value : x) squares += value * value;
  const double rms = std::sqrt(squares / static_cast<double>(x.size()) + epsilon);
  for (std::size_t d = 0; d < x.size(); ++d) {
    x[d] = x[d] / rms * (convention == Gains::one_plus ? 1 + gains[d] : gains[d]);
  }
  return x;
}

void combine(const Experts& x, const MutableTensor& block, const Shape& shape,
             const Threads& threads) {
  threads.for_each(shape.tokens, [&](Index t, int) {
    Row sum(shape.width);
    const auto add = [&](double weight, const Row& row) {
      for (Index d = 0; d < shape.width; ++d) sum[d] += weight * row[d];
    };
    for (Index k = 0; k < x.slots.shape[1]; ++k) {
      const Index slot = index_at(x.slots, t, k);
      if (slot >= 0) add(number_at(x.weights, t, k), row_of(x.rows, slot));
    }
    if (x.shared) add(sigmoid(number_at(x.shared_gate, t)), row_of(x.shared, t));
    put(sum, block, t);
  });
}

void write(const Tensor& block, const Write& x, const Shape& shape, const Threads& threads) {
  for_each_stream(shape, threads, [&](Index t, Index c) {
    const double weight =
        2 * sigmoid(number_at(x.logits, t, c) / static_cast<double>(shape.streams));
    const Row added = row_of(block, t);
    Row residual = row_of(x.residual, t, c);
    for (Index d = 0; d < shape.width; ++d) residual[d] += weight * added[d];
    put(residual, x.residual_out, t, c);
  });
}

void gate(const Tensor& residual, const Gate& x, const Gated& out, const Shape& shape,
          const Threads& threads) {
  for_each_stream(shape, threads, [&](Index t, Index c) {
    const auto normed = [&](const Row& row, const Tensor& gains) {
      return norm(row, row_of(gains, c), x.convention, x.epsilon);
    };
    const Row key = normed(row_of(x.key, t, c), x.key_gains);
    const Row query = normed(row_of(residual, t, c), x.query_gains);
    double p = 0;
    for (Index d = 0; d < shape.width; ++d) p += key[d] * query[d];
    p /= std::sqrt(static_cast<double>(shape.width));
    const double sign = p > 0 ? 1 : p < 0 ? -1 : 0;
    const bool masked = x.mask && number_at(x.mask, t) == 0;
    const double g = masked ? 0 : sigmoid(sign * std::sqrt(std::max(std::abs(p), 1e-6)));
    Row gated = row_of(x.value, t);
    for (double& value : gated) value *= g;
    if (out.gates) put({g}, out.gates, t, c);
    if (out.gated) put(gated, out.gated, t, c);
    put(masked ? gated : normed(gated, x.conv_gains), out.normed, t, c);
  });
}

void chain(const Chain& x, const Shape& shape, const Threads& threads) {
  if (x.block_out) return combine(*x.experts, x.block_out, shape, threads);
  if (x.experts != nullptr) {
    const Temporary block(shape.type, {shape.tokens, shape.width});
    combine(*x.experts, block.view, shape, threads);
    write(block.view, *x.write, shape, threads);
  } else if (x.write != nullptr) {
    write(x.block, *x.write, shape, threads);
  }
  const Tensor residual = x.write != nullptr ? Tensor(x.write->residual_out) : x.residual;
  if (x.gate != nullptr) gate(residual, *x.gate, *x.gated, shape, threads);
  if (x.norm == nullptr) return;
  for_each_stream(shape, threads, [&](Index t, Index c) {
    put(norm(row_of(residual, t, c), row_of(x.norm->gains, c), x.norm->convention, x.norm->epsilon),
        x.norm->normed, t, c);
  });
}

void mix(const Mix& x, const Shape& shape, const Threads& threads) {
  threads.for_each(shape.tokens, [&](Index t, int) {
    Row mean(shape.width);
    for (Index c = 0; c < shape.streams; ++c) {
      const Row logits = row_of(x.logits, t, c);
      const Row normed = row_of(x.normed, t, c);
      for (Index d = 0; d < shape.width; ++d) {
        mean[d] += sigmoid(logits[d]) * normed[d] / static_cast<double>(shape.streams);
      }
    }
    put(mean, x.mixed, t);
  });
}

// Row `t` of a sequence's normed values, where a negative `t` reaches into its history.
Row extended(const Tensor& normed, const Tensor& history, const Sequence& sequence, Index t,
             Index c) {
  if (t >= 0) return row_of(normed, sequence.first + t, c);
  return history ? row_of(history, sequence.slot, history.shape[1] + t, c) : Row(normed.shape[2]);
}

void conv_residual(const ConvResidual& x, const Shape& shape, const Threads& threads) {
  const Batch batch(x.sequences, shape.tokens);
  const Index taps = x.conv.weight.shape[2];
  for_each_stream(shape, threads, [&](Index t, Index c) {
    const Sequence sequence = batch.of_token(t);
    const Row weight = read(x.conv.weight, c * shape.width * taps, shape.width * taps);
    Row y(shape.width);
    for (Index j = 0; j < taps; ++j) {
      const Index back = (taps - 1 - j) * x.conv.dilation;
      const Row z = extended(x.normed, x.history, sequence, t - sequence.first - back, c);
      for (Index d = 0; d < shape.width; ++d) y[d] += weight[d * taps + j] * z[d];
    }
    const Row gated = row_of(x.gated, t, c);
    Row residual = x.residual ? row_of(x.residual, t, c) : Row(shape.width);
    for (Index d = 0; d < shape.width; ++d) residual[d] += gated[d] + y[d] * sigmoid(y[d]);
    put(residual, x.residual_out, t, c);
  });
}

void update_history(const UpdateHistory& x, const Shape& shape, const Threads& threads) {
  const Batch batch(x.sequences, shape.tokens);
  const Index rows = x.history.shape[1];
  for_each_stream({batch.size(), shape.streams, shape.width, shape.type}, threads,
                  [&](Index b, Index c) {
                    const Sequence sequence = batch[b];
                    for (Index i = 0; i < rows; ++i) {
                      put(extended(x.normed, x.history, sequence, sequence.accepted - rows + i, c),
                          x.history, sequence.slot, i, c);
                    }
                  });
}

void step(const Step& x, const Shape& shape, const Threads& threads) {
  const Temporary gated(shape.type, x.residual.shape);
  const Temporary unkept(shape.type, x.residual.shape);
  const MutableTensor normed = x.normed ? x.normed : unkept.view;
  gate(x.residual, x.gate, {gated.view, normed}, shape, threads);
  conv_residual({x.add_residual ? x.residual : Tensor(), gated.view, normed, x.conv, x.history,
                 x.sequences, x.residual_out},
                shape, threads);
  if (x.history && x.commit) update_history({normed, x.sequences, x.history}, shape, threads);
}

void ngram_rows(const NgramRows& x, const Shape& shape, const Threads& threads) {
  const Batch batch(x.sequences, shape.tokens);
  const Index kept = x.hash.multipliers.size() - 1;
  for_each_stream(shape, threads, [&](Index t, Index head) {
    const Sequence sequence = batch.of_token(t);
    const auto id = [&](Index back) {
      const Index position = t - sequence.first - back;
      if (position >= 0) return index_at(x.ids, t - back);
      return x.context ? index_at(x.context, sequence.slot, kept + position) : x.hash.eos;
    };
    const Index order = 2 + head / (shape.streams / kept);
    Index hash = 0;
    for (Index back = 0; back < order; ++back) {
      bool hidden = false;
      for (Index nearer = 1; nearer < back; ++nearer) hidden = hidden || id(nearer) == x.hash.eos;
      hash ^= (hidden ? x.hash.eos : id(back)) * index_at(x.hash.multipliers, back);
    }
    set_index(x.rows, t, head,
              index_at(x.hash.offsets, head) + hash % index_at(x.hash.moduli, head));
  });
}

Row dequantise(const Row& bytes) {
  constexpr std::array kCodes{-127, -104, -83, -65, -49, -35, -22, -10,
                              1,    13,   25,  38,  53,  69,  89,  113};
  Row values;
  for (std::size_t first = 0; first < bytes.size(); first += kQuantisedBytes) {
    const Float16 scale{static_cast<std::uint16_t>(bytes[first] + 256 * bytes[first + 1])};
    for (Index i = 0; i < kQuantisedValues; ++i) {
      const auto byte = static_cast<int>(bytes[first + 2 + i % 16]);
      values.push_back(read_scalar(ElementType::float16, &scale, 0) *
                       kCodes.at(i < 16 ? byte % 16 : byte / 16));
    }
  }
  return values;
}

void gather(const Gather& x, const Shape& shape, const Threads& threads) {
  for_each_stream(shape, threads, [&](Index t, Index head) {
    const Row row = row_of(x.table, index_at(x.rows, t, head));
    put(x.table.type == ElementType::uint8 ? dequantise(row) : row, x.embeddings, t,
        head * shape.width);
  });
}

void linear(const Linear& x, const Shape& shape, const Threads& threads) {
  for_each_stream(shape, threads, [&](Index m, Index o) {
    const Row input = row_of(x.inputs, m);
    const Row weights = row_of(x.weights, x.choices ? index_at(x.choices, m) : 0, o);
    put({std::inner_product(input.begin(), input.end(), weights.begin(), 0.0)}, x.outputs, m, o);
  });
}

}  // namespace

const Backend& reference_backend() {
  static constexpr Backend kBackend{chain,      mix,    conv_residual, update_history, step,
                                    ngram_rows, gather, shift_context, linear};
  return kBackend;
}

}  // namespace assay::ple
