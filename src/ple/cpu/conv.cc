// The kernels that look back along a sequence: the conv, its history, and the whole step.
#include "core/numbers.h"
#include "ple/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ple/cpu/conv.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ple/cpu/taps-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ple::cpu::HWY_NAMESPACE {

// What the conv reads: the step's own rows, or those that `gate` stored.
template <typename S>
struct Source {
  const Shape& shape;
  Tensor history;
  Tensor normed = {};
  Tensor gated = {};
  const Gate* gate = nullptr;
  Factors* factors = nullptr;

  [[nodiscard]] S* history_row(Index slot, Index i, Index stream) const {
    return const_cast<S*>(row<S>(history, slot, i)) + stream * shape.width;
  }

  // A `token` before the sequence's first is in its history.
  [[nodiscard]] Past<S> past(const Sequence& sequence, Index token, Index stream) const {
    if (token < sequence.first) {
      if (!history) return {};
      return {history_row(sequence.slot, history.shape[1] + token - sequence.first, stream)};
    }
    if (gate == nullptr) return {row<S>(normed, token, stream)};
    return {nullptr, row<S>(gate->value, token), factors[token * shape.streams + stream]};
  }

  [[nodiscard]] GainRow gains(Index stream) const {
    return gate != nullptr ? GainRow(gate->conv_gains, stream, gate->convention) : GainRow();
  }
};

// Writes up to kUsualHistory rows side by side, which keeps more of them in flight than one by one.
inline constexpr Index kUsualHistory = 9;
static_assert(kGroup <= kUsualHistory);

template <typename S>
HWY_NOINLINE void copy_rows(const Source<S>& source, Index stream, const Past<S>* from,
                            const Output<S>* to, Index count) {
  const GainRow gains = source.gains(stream);
  const bool shortcut = source.gate != nullptr && source.gate->shortcut;
  for_each_block<S>(source.shape.width, {}, [&](auto at) ASSAY_INLINED {
    const Block gain = source.gate != nullptr ? at.load(gains) : splat(0);
    for (Index i = 0; i < count; ++i) at.store(from[i].load(at, gain, shortcut), to[i]);
  });
}

// Rows move towards the oldest, so each is read before it is overwritten.
template <typename S>
void commit(const Source<S>& source, const Sequence& sequence, Index stream) {
  const Index rows = source.history.shape[1];
  const Index oldest = sequence.first + sequence.accepted - rows;
  for (Index done = 0; done < rows && sequence.accepted > 0; done += kUsualHistory) {
    const Index count = std::min(kUsualHistory, rows - done);
    Past<S> from[kUsualHistory];
    Output<S> to[kUsualHistory];
    for (Index i = 0; i < count; ++i) {
      from[i] = source.past(sequence, oldest + done + i, stream);
      to[i] = {source.history_row(sequence.slot, done + i, stream)};
    }
    copy_rows(source, stream, from, to, count);
  }
}

template <typename S>
void commit(const Source<S>& source, const Batch& batch, const Threads& threads) {
  const Index streams = source.shape.streams;
  const Index bytes = 2 * source.history.shape[1] * source.shape.width * sizeof(S);
  Runs(batch.size() * streams, bytes, threads).for_each([&](Index first, Index end) {
    for (Index i = first; i < end; ++i) commit(source, batch[i / streams], i % streams);
  });
}

// Tokens of one sequence that are one dilation apart.
struct Group {
  Sequence sequence;
  Index tile;  // where the groups that interleave with this one begin
  Index first;
  Index count;
};

// Runs the conv, and for the step the gates before it and the commit after. The step reads each
// input from memory once: its taps are rebuilt from earlier values, which are still in the cache.
template <typename S>
class Sweep {
 public:
  Sweep(const Step& x, const Source<S>& source)
      : x_(x),
        source_(source),
        shape_(source.shape),
        batch_(x.sequences, shape_.tokens),
        taps_(x.conv.weight.shape[2]),
        dilation_(x.conv.dilation) {}

  void run(const Threads& threads) const {
    const Index streams = shape_.streams;
    const Index row_bytes = shape_.width * sizeof(S);
    const Index reach = (taps_ - 1) * dilation_;
    const bool commits = x_.commit && x_.history;
    if (shape_.tokens <= kFewTokens && std::min<Index>(shape_.tokens, threads.count()) <= streams) {
      const Index bytes = (3 * shape_.tokens + 2 * reach) * row_bytes;
      return Runs(streams, bytes, threads).for_each([&](Index first, Index end) {
        for (Index c = first; c < end; ++c) {
          run_part({0, gates() ? shape_.tokens : 0, shape_.tokens, c, c + 1});
          for (Index b = 0; commits && b < batch_.size(); ++b) commit(source_, batch_[b], c);
        }
      });
    }
    // A run's last tokens are gated first, since the next run needs their factors and their
    // residual may be about to be overwritten.
    const Runs runs(shape_.tokens, 3 * streams * row_bytes, threads, 1);
    const auto part = [&](Index first, Index end) {
      const Index needed =
          end == shape_.tokens ? end : std::max({first, batch_.of_token(end).first, end - reach});
      return Part{first, gates() ? needed : first, end, 0, streams};
    };
    if (gates()) runs.for_each([&](Index first, Index end) { gate_last(part(first, end)); });
    runs.for_each([&](Index first, Index end) { run_part(part(first, end)); });
    if (commits) commit(source_, batch_, threads);
  }

 private:
  // Up to here, threads take whole streams, which spares them reading each other's weights.
  static constexpr Index kFewTokens = 64;
  static constexpr Index kConvShares = 12;

  struct Part {
    Index first;
    Index gated;  // the tokens from here on have their factors already
    Index end;
    Index first_stream;
    Index end_stream;
  };

  [[nodiscard]] bool gates() const { return source_.gate != nullptr; }

  [[nodiscard]] Query<S> query(Index token, Index stream, float squares) const {
    return {token, row<S>(x_.residual, token, stream), squares,
            source_.factors + token * shape_.streams + stream};
  }

  void gate_last(const Part& part) const {
    for (Index t = part.gated; t < part.end; ++t) {
      Lookahead<S> ahead(shape_.streams * kGateShares);
      if (t + 1 < part.end) {
        ahead.add(row<S>(x_.gate.value, t + 1));
        ahead.add(x_.residual, t + 1, 0, shape_.streams);
        ahead.add(x_.gate.key, t + 1, 0, shape_.streams);
      }
      const float squares = value_squares<S>(x_.gate, t);
      for (Index c = 0; c < shape_.streams; ++c) {
        const Query<S> one = query(t, c, squares);
        find_factors<1>(x_.gate, &one, c, ahead);
      }
    }
  }

  // Its count is 0 at the part's end.
  [[nodiscard]] Group group_at(const Part& part, Index tile, Index first) const {
    if (first >= part.end) return {};
    const Sequence sequence = batch_.of_token(first);
    const Index left = std::min(part.end, sequence.end) - first;
    return {sequence, tile, first, std::min(kGroup, divide_up(left, dilation_))};
  }

  [[nodiscard]] Group group_after(const Part& part, const Group& group) const {
    const Index end = std::min(part.end, group.sequence.end);
    if (group.first + 1 < std::min(end, group.tile + dilation_)) {
      return group_at(part, group.tile, group.first + 1);
    }
    const Index tile = std::min(end, group.tile + kGroup * dilation_);
    return group_at(part, tile, tile);
  }

  void look_ahead(const Part& part, const Group& group, Index stream, Lookahead<S>& ahead) const {
    for (Index i = 0, t = group.first; i < group.count; ++i, t += dilation_) {
      ahead.add(row<S>(x_.residual, t, stream));
      if (t < part.gated) ahead.add(row<S>(x_.gate.key, t, stream));
      if (stream == part.first_stream) ahead.add(row<S>(x_.gate.value, t));
      ahead.add(row<S>(source_.gated, t, stream));
      ahead.add(row<S>(source_.normed, t, stream));
    }
  }

  void run_part(const Part& part) const {
    for (Group group = group_at(part, part.first, part.first); group.count > 0;) {
      const Group next = group_after(part, group);
      const Index ungated =
          std::min(group.count, divide_up(std::max<Index>(part.gated - group.first, 0), dilation_));
      float squares[kGroup];
      for (Index i = 0; i < ungated; ++i) {
        squares[i] = value_squares<S>(x_.gate, group.first + i * dilation_);
      }
      for (Index c = part.first_stream; c < part.end_stream; ++c) {
        Lookahead<S> ahead(group.count * kConvShares + ungated * kGateShares);
        c + 1 < part.end_stream ? look_ahead(part, group, c + 1, ahead)
                                : look_ahead(part, next, part.first_stream, ahead);
        gate_group(group, {squares, squares + ungated}, c, ahead);
        convolve_group(group, c, ahead);
      }
      group = next;
    }
    hwy::FlushStream();
  }

  void gate_group(const Group& group, std::span<const float> squares, Index stream,
                  Lookahead<S>& ahead) const {
    const Index count = std::ssize(squares);
    Query<S> queries[kGroup];
    for (Index i = 0; i < count; ++i)
      queries[i] = query(group.first + i * dilation_, stream, squares[i]);
    if (count == kGroup) return find_factors<kGroup>(x_.gate, queries, stream, ahead);
    for (Index i = 0; i < count; ++i) find_factors<1>(x_.gate, queries + i, stream, ahead);
  }

  void convolve_group(const Group& group, Index stream, Lookahead<S>& ahead) const {
    ConvGroup<S> conv{shape_.width,
                      group.count,
                      taps_,
                      {x_.conv.weight, stream * shape_.width * taps_},
                      source_.gains(stream),
                      x_.gate.shortcut,
                      {},
                      {},
                      {},
                      {}};
    for (Index i = 0, t = group.first; i < group.count; ++i, t += dilation_) {
      conv.residual[i] = x_.add_residual ? row<S>(x_.residual, t, stream) : nullptr;
      conv.gated[i] = row<S>(source_.gated, t, stream);
      conv.out[i] = output_row<S>(x_.residual_out, t, stream, x_.residual);
    }
    for (Index i = 0; i < taps_ - 1 + group.count; ++i) {
      conv.past[i] =
          source_.past(group.sequence, group.first + (i + 1 - taps_) * dilation_, stream);
    }
    convolve(conv, ahead.take_the_rest());
    if (!x_.normed) return;
    for (Index i = 0; i < group.count; ++i) {
      conv.out[i] = output_row<S>(x_.normed, group.first + i * dilation_, stream);
    }
    copy_rows(source_, stream, conv.past + taps_ - 1, conv.out, group.count);
  }

  const Step& x_;
  const Source<S>& source_;
  const Shape& shape_;
  Batch batch_;
  Index taps_;
  Index dilation_;
};

template <typename S>
void run_conv_residual(const ConvResidual& x, const Shape& shape, const Threads& threads) {
  Step ungated{};
  ungated.residual = x.residual;
  ungated.conv = x.conv;
  ungated.sequences = x.sequences;
  ungated.residual_out = x.residual_out;
  Sweep<S>(ungated, {shape, x.history, x.normed, x.gated}).run(threads);
}

template <typename S>
void run_step(const Step& x, const Shape& shape, const Threads& threads) {
  auto* factors = static_cast<Factors*>(x.workspace.data);
  Sweep<S>(x, {shape, x.history, {}, {}, &x.gate, factors}).run(threads);
}

void any_conv_residual(const ConvResidual& x, const Shape& shape, const Threads& threads) {
  if (shape.type == ElementType::float32) return run_conv_residual<float>(x, shape, threads);
  run_conv_residual<BFloat16>(x, shape, threads);
}

void any_update_history(const UpdateHistory& x, const Shape& shape, const Threads& threads) {
  const Batch batch(x.sequences, shape.tokens);
  if (shape.type == ElementType::float32) {
    return commit(Source<float>{shape, x.history, x.normed}, batch, threads);
  }
  commit(Source<BFloat16>{shape, x.history, x.normed}, batch, threads);
}

void any_step(const Step& x, const Shape& shape, const Threads& threads) {
  (shape.type == ElementType::float32 ? run_step<float> : run_step<BFloat16>)(x, shape, threads);
}

}  // namespace assay::ple::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ple::cpu {

HWY_EXPORT(any_conv_residual);
HWY_EXPORT(any_update_history);
HWY_EXPORT(any_step);

void conv_residual(const ConvResidual& x, const Shape& shape, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(any_conv_residual)(x, shape, threads);
}

void update_history(const UpdateHistory& x, const Shape& shape, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(any_update_history)(x, shape, threads);
}

void step(const Step& x, const Shape& shape, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(any_step)(x, shape, threads);
}

}  // namespace assay::ple::cpu
#endif
