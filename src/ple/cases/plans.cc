#include "assay/ple/ple.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "cases/cases.h"
#include "cases/values.h"

// A case's size is T, the number of tokens.
namespace assay::cases {
namespace of_ple {

using qualify::Run;

struct Setting {
  ElementType type;
  Index streams = 4;
  Index width = 2560;
  Index experts = 10;
  Index taps = 4;
  bool timed = false;  // one sequence, no dropped slot, and buffers rotated past the cache
};

Values indices(const Extents& shape, const std::vector<Index>& entries) {
  Values values(shape, ElementType::int64);
  std::ranges::copy(entries, values.as<Index>().begin());
  return values;
}

// By Fisher and Yates, with two swaps from each draw.
std::vector<Index> shuffled(Index count) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 bits(2);
  const auto below = [&](Index end) {
    return static_cast<Index>(bits() * std::uint64_t(end) >> 32);
  };
  if (count > 0 && count % 2 == 0) std::swap(order[1], order[below(2)]);
  for (Index i = 2 - count % 2; i < count; i += 2) {
    const Index both = below((i + 1) * (i + 2));
    std::swap(order[i], order[both / (i + 2)]);
    std::swap(order[i + 1], order[both % (i + 2)]);
  }
  return order;
}

struct Tensors {
  Tensors(Index tokens, const Setting& s, ElementType type, const Tensors* like = nullptr)
      : block_out({tokens, s.width}, type),
        residual_out({tokens, s.streams, s.width}, type),
        gated({tokens, s.streams, s.width}, type),
        normed({tokens, s.streams, s.width}, type),
        workspace({tokens, s.streams, 2}) {
    std::mt19937 random(1);
    const auto fill = [&](Values Tensors::*member, const Extents& shape, float deviation = 1) {
      this->*member = like != nullptr ? (like->*member).converted(type)
                                      : Values::normal(shape, random, deviation).converted(type);
    };
    fill(&Tensors::rows, {tokens * s.experts, s.width});
    fill(&Tensors::weights, {tokens, s.experts}, 0.3);
    fill(&Tensors::shared_gate, {tokens});
    fill(&Tensors::logits, {tokens, s.streams}, 4);
    for (auto member : {&Tensors::shared, &Tensors::value}) fill(member, {tokens, s.width});
    for (auto member : {&Tensors::residual, &Tensors::key}) fill(member, normed.view().shape);
    for (auto member : {&Tensors::key_gains, &Tensors::query_gains, &Tensors::conv_gains}) {
      fill(member, {s.streams, s.width}, 0.3);
    }
    fill(&Tensors::conv_weight, {s.streams, s.width, s.taps}, 0.5);
    fill(&Tensors::first_history, {s.timed ? 1 : 3, 3 * (s.taps - 1), s.streams, s.width});
    history = first_history.converted(type);

    std::vector<Index> order = shuffled(tokens * s.experts);
    for (Index& slot : order) slot = !s.timed && slot % 7 == 3 ? -1 : slot;
    slots = indices({tokens, s.experts}, order);
    mask = like != nullptr ? like->mask.converted(ElementType::uint8) : mask_of_steep_gates();
    if (s.timed) return;
    starts = indices({4}, {0, tokens / 3, tokens / 3, tokens});
    state_slots = indices({3}, {2, 0, 1});
  }

  [[nodiscard]] ple::Experts experts() const { return {rows, slots, weights, shared, shared_gate}; }
  [[nodiscard]] ple::Write write() const { return {residual, logits, residual_out}; }
  [[nodiscard]] ple::Norm norm() const { return {key_gains, ple::Gains::one_plus, normed}; }
  [[nodiscard]] ple::Sequences sequences() const { return {starts, state_slots}; }
  [[nodiscard]] ple::Gate gate(bool shortcut = false) const {
    return {key,   value, key_gains, query_gains, conv_gains, ple::Gains::one_plus,
            1e-6F, mask,  shortcut};
  }

  // Where |p| < 1e-3, two correct sums may give gates 5e-4 apart. Such a token is made padding.
  [[nodiscard]] Values mask_of_steep_gates() const {
    const Extents& shape = logits.view().shape;
    Values kept({shape[0]}, ElementType::uint8);
    std::ranges::fill(kept.as<std::uint8_t>(), 1);
    const Values gates(shape);
    const auto drop_steep = [&] {
      for (Index i = 0; i < gates.view().size(); ++i) {
        if (std::abs(gates[i] - 0.5) < std::sqrt(1e-3) / 4) kept.set(i / shape[1], 0);
      }
    };
    ple::gate(residual, gate(), {{}, normed, gates});
    drop_steep();
    ple::write_gate(shared, write(), gate(), {{}, normed, gates});
    drop_steep();
    ple::combine_write_gate(experts(), write(), gate(), {{}, normed, gates});
    drop_steep();
    return kept;
  }

  Values block_out, residual_out, gated, normed, workspace;
  Values rows, slots, weights, shared, shared_gate, residual, logits, key, value;
  Values key_gains, query_gains, conv_gains, conv_weight, first_history, history;
  Values mask, starts, state_slots;
};

struct Layer {
  Layer(Index tokens, Execution given, const Setting& setting) : execution(std::move(given)) {
    copies.emplace_back(tokens, setting, setting.type);
    if (!setting.timed) exact.emplace(tokens, setting, ElementType::float64, copies.data());
    const Index wanted =
        setting.timed ? qualify::copies_past_cache(copies[0].rows.byte_count()) : 1;
    while (std::ssize(copies) < wanted) {
      Tensors copy(tokens, setting, setting.type, copies.data());
      copies.push_back(std::move(copy));
    }
  }
  [[nodiscard]] Arrays inputs() const { return {{"residual", copies[0].residual.array()}}; }
  [[nodiscard]] const Tensors& at(const Run& run) const {
    return copies[run.turn() % copies.size()];
  }

  Execution execution;
  std::vector<Tensors> copies;
  std::optional<Tensors> exact;  // the same rounded inputs, in float64
  Values copy_from, copy_to;     // made when they are first needed
};

// A kernel, and its chain of unfused calls. Each leaves its results in the same members.
using Work = void (*)(const Tensors&, const Execution&);
struct Kernel {
  const char* name;
  std::vector<std::pair<const char*, Values Tensors::*>> outputs;
  Work fused;
  Work chain = nullptr;
  int units = 0;  // rows of N moved for each token; 0 if it is not timed
};

void combine(const Tensors& x, const Execution& on) {
  ple::moe_combine(x.experts(), x.block_out, on);
}

void step_in_parts(const Tensors& x, const Execution& on) {
  ple::gate(x.residual, x.gate(), {x.gated, x.normed}, on);
  ple::conv_residual(
      {x.residual, x.gated, x.normed, {x.conv_weight}, x.history, x.sequences(), x.residual_out},
      on);
  ple::update_history({x.normed, x.sequences(), x.history}, on);
}

template <bool kShortcut>
void step(const Tensors& x, const Execution& on) {
  ple::step({x.residual,
             x.gate(kShortcut),
             {x.conv_weight},
             x.history,
             x.sequences(),
             x.residual_out,
             x.workspace},
            on);
}

std::vector<Kernel> kernels() {
  const std::pair block("block", &Tensors::block_out);
  const std::pair residual("residual", &Tensors::residual_out);
  const std::pair gated("gated", &Tensors::gated);
  const std::pair normed("normed", &Tensors::normed);
  const std::pair history("history", &Tensors::history);
  using X = const Tensors&;
  using On = const Execution&;
  return {
      {"combine", {block}, combine, nullptr, 12},
      {"norm", {normed}, [](X x, On on) { ple::grouped_norm(x.residual, x.norm(), on); }},
      {"mix",
       {block},
       [](X x, On on) {
         ple::mix({x.key, x.residual, x.block_out}, on);
       }},
      {"gate, conv and history", {residual, gated, normed, history}, step_in_parts},
      {"write + norm",
       {residual, normed},
       [](X x, On on) { ple::write_norm(x.shared, x.write(), x.norm(), on); },
       [](X x, On on) {
         ple::write(x.shared, x.write(), on);
         ple::grouped_norm(x.residual_out, x.norm(), on);
       }},
      {"combine + write + norm",
       {residual, normed},
       [](X x, On on) { ple::combine_write_norm(x.experts(), x.write(), x.norm(), on); },
       [](X x, On on) {
         combine(x, on);
         ple::write(x.block_out, x.write(), on);
         ple::grouped_norm(x.residual_out, x.norm(), on);
       },
       23},
      {"write + gate",
       {residual, gated, normed},
       [](X x, On on) {
         ple::write_gate(x.shared, x.write(), x.gate(), {x.gated, x.normed}, on);
       },
       [](X x, On on) {
         ple::write(x.shared, x.write(), on);
         ple::gate(x.residual_out, x.gate(), {x.gated, x.normed}, on);
       }},
      {"combine + write + gate",
       {residual, gated, normed},
       [](X x, On on) {
         ple::combine_write_gate(x.experts(), x.write(), x.gate(), {x.gated, x.normed}, on);
       },
       [](X x, On on) {
         combine(x, on);
         ple::write(x.block_out, x.write(), on);
         ple::gate(x.residual_out, x.gate(), {x.gated, x.normed}, on);
       }},
      {"step", {residual, history}, step<false>, step_in_parts, 13},
      {"step with the shortcut", {residual, history}, step<true>, nullptr, 13},
  };
}

void perform(const Kernel& kernel, Work work, const Tensors& x, const Side& side, Run& run) {
  for (const auto& [name, member] : kernel.outputs) (x.*member).poisoned(run);
  if (run.gated()) {
    std::ranges::copy(x.first_history.as<std::byte>(), x.history.as<std::byte>().begin());
  }
  work(x, side);
  side.finish();
  for (const auto& [name, member] : kernel.outputs) (x.*member).report(run, name);
}

qualify::Plan against_reference(const Bench<Layer>& bench, const Kernel& kernel,
                                const std::string& suffix, const std::vector<Index>& sizes,
                                std::string_view gate) {
  return bench.plan(kernel.name + suffix, sizes, gate, [=](Layer& layer, bool tuned, Run& run) {
    perform(kernel, kernel.fused, !tuned && layer.exact ? *layer.exact : layer.at(run),
            {layer.execution, tuned ? tuned_device(layer.execution) : Device::reference, run}, run);
  });
}

qualify::Plan against_chain(const Bench<Layer>& bench, const Kernel& kernel, Work chain,
                            const std::string& suffix, const std::vector<Index>& sizes,
                            std::string_view gate = "bitwise") {
  auto plan =
      bench.plan(kernel.name + suffix, sizes, gate, [=](Layer& layer, bool fused, Run& run) {
        perform(kernel, fused ? kernel.fused : chain, layer.at(run),
                {layer.execution, tuned_device(layer.execution), run}, run);
      });
  plan.baseline.name = "unfused";
  return plan;
}

// What only copies, hashes or adds in a fixed order has the same bits on both.
qualify::Plan against_cpu(const Bench<Layer>& bench, const Kernel& kernel,
                          const std::string& suffix, Index tokens) {
  auto plan = bench.plan(kernel.name + suffix + ", as on the CPU", {tokens}, "bitwise",
                         [=](Layer& layer, bool tuned, Run& run) {
                           perform(kernel, kernel.fused, layer.at(run),
                                   {layer.execution, tuned ? Device::cuda : Device::cpu, run}, run);
                         });
  plan.baseline.name = "cpu";
  return plan;
}

// The baseline reads and writes as many bytes as the kernel's count, so the speed-up is its share
// of the copy rate at that moment. The kernel's other plan gates it.
qualify::Plan against_copy(const Bench<Layer>& bench, const Kernel& kernel) {
  const auto either = [=](Layer& layer, bool tuned, Run& run) {
    const Side side(layer.execution, tuned_device(layer.execution), run);
    if (tuned) {
      kernel.fused(layer.at(run), side);
      return side.finish();
    }
    const Index bytes = kernel.units * layer.copies[0].value.byte_count() / 2;
    const Index turns = qualify::copies_past_cache(bytes);
    if (!layer.copy_to.view()) {
      for (Values* buffer : {&layer.copy_from, &layer.copy_to}) {
        *buffer = Values({turns * bytes}, ElementType::uint8);
      }
    }
    const Index offset = run.turn() % turns * bytes;
    if (layer.execution.device == Device::cuda) {
      const gpu::Queue queue(layer.execution.gpu);
      const auto at = [&](const MutableTensor& buffer) {
        return static_cast<std::byte*>(buffer.data) + offset;
      };
      queue.runtime().copy(at(layer.copy_from), bytes, at(layer.copy_to), queue.stream());
      return side.finish();
    }
    qualify::copy_past_cache(&layer.copy_from.as<std::byte>()[offset],
                             &layer.copy_to.as<std::byte>()[offset], bytes, layer.execution);
  };
  auto plan =
      bench.plan(std::string(kernel.name) + " beside a copy", {512, 2048}, "bitwise", either);
  plan.baseline.name = "copy";
  plan.needs_output = false;
  plan.pairs = 40;
  return plan;
}

struct Lookup {
  Lookup(Index tokens, Execution given, ElementType type)
      : execution(std::move(given)),
        ids({tokens}, ElementType::int32),
        rows({tokens, 16}, ElementType::int64) {
    std::mt19937 random(3);
    ple::derive_hash({multipliers, moduli, offsets, kVocabulary, 0, 1, 20});
    for (Index t = 0; t < tokens; ++t) ids.set(t, static_cast<double>(random() % kVocabulary));
    const auto count = static_cast<Index>(offsets[15] + moduli[15]);
    if (type != ElementType::uint8) {
      table = Values::normal({count, 160}, random).converted(type);
      return;
    }
    table = Values({count, 90}, type);
    // Bit 6 of a scale's upper byte is clear, which keeps it finite.
    for (Index i = 0; i < 90 * count; ++i) table.set(i, random() & (i % 18 == 1 ? 0xBF : 0xFF));
  }
  [[nodiscard]] Arrays inputs() const { return {{"ids", ids.array()}}; }

  static constexpr Index kVocabulary = 7;
  Execution execution;
  Values multipliers{{3}, ElementType::int64}, moduli{{16}, ElementType::int64},
      offsets{{16}, ElementType::int64};
  Values ids, rows, table;
};

void look_up(Lookup& x, bool tuned, Run& run) {
  const Side side(x.execution, tuned ? tuned_device(x.execution) : Device::reference, run);
  const ple::Hash hash{x.multipliers, x.moduli, x.offsets, Lookup::kVocabulary, 2};
  ple::ngram_rows({.ids = x.ids, .hash = hash, .rows = x.rows.poisoned(run)}, side);
  run.output("rows", x.rows.fetched().array());
  for (const ElementType type : {ElementType::float32, ElementType::bfloat16}) {
    const Values embeddings({x.ids.view().size(), 2560}, type);
    ple::gather({x.table, x.rows, embeddings.poisoned(run)}, side);
    embeddings.report(run, std::string(name_of(type)));
  }
}

// Every size of tile, for its rows and at the ends of a matrix.
struct Products {
  Products(Index rows, Execution given, ElementType type)
      : execution(std::move(given)), choices({rows}, ElementType::int32) {
    std::mt19937 random(4);
    rows_in = Values::normal({rows, 333}, random);
    weights = Values::normal({9, 41, 333}, random).converted(type);
    for (Index m = 0; m < rows; ++m) choices.set(m, std::floor(std::sqrt(2 * m % 80)));
  }
  [[nodiscard]] Arrays inputs() const { return {{"inputs", rows_in.array()}}; }

  Execution execution;
  Values choices, rows_in, weights;
};

void multiply(Products& x, bool tuned, Run& run) {
  const Side side(x.execution, tuned ? Device::cpu : Device::reference, run);
  const Values outputs({x.choices.view().size(), 41});
  ple::linear({x.rows_in, x.weights, x.choices, outputs.poisoned(run)}, side);
  outputs.report(run, "outputs");
}

constexpr std::string_view kFloat32Gate = "of_largest=1e-6";
constexpr std::string_view kBFloat16Gate = "of_largest=0.0078125";

std::vector<qualify::Plan> parity(const Execution& execution) {
  std::vector<qualify::Plan> plans;
  for (const ElementType type : {ElementType::float32, ElementType::bfloat16}) {
    const std::string in_type = " in " + std::string(name_of(type));
    const auto add = [&](const Setting& setting, const std::string& suffix, Index tokens) {
      const Bench<Layer> bench(execution, setting);
      if (execution.device == Device::cuda) {
        const Work keep = [](const Tensors& x, const Execution& on) {
          ple::update_history({x.key, x.sequences(), x.history}, on);
        };
        plans.push_back(against_cpu(bench, kernels()[0], suffix, tokens));
        plans.push_back(against_cpu(bench, {"history", {{"history", &Tensors::history}}, keep},
                                    suffix, tokens));
      }
      for (const Kernel& kernel : kernels()) {
        plans.push_back(
            against_reference(bench, kernel, suffix, {tokens},
                              type == ElementType::float32 ? kFloat32Gate : kBFloat16Gate));
        if (kernel.chain == nullptr) continue;
        plans.push_back(against_chain(bench, kernel, kernel.chain, suffix + ", fused", {tokens}));
      }
    };
    add({.type = type, .width = 333}, in_type, 41);
    if (execution.device == Device::cuda)  // which has kernels of its own for aligned rows
      add({.type = type, .streams = 5, .width = 36, .experts = 7}, in_type + ", aligned", 151);
    add({.type = type, .streams = 3, .width = 4131, .experts = 3, .taps = 2}, in_type + ", wide",
        4);
  }
  for (const ElementType type : {ElementType::float32, ElementType::bfloat16, ElementType::uint8}) {
    const std::string table(type == ElementType::uint8 ? "IQ4_NL" : name_of(type));
    plans.push_back(Bench<Lookup>(execution, type)
                        .plan("hash and gather from " + table, {40}, "bitwise", look_up));
  }
  if (execution.device == Device::cuda) return plans;
  for (const ElementType type :
       {ElementType::float32, ElementType::bfloat16, ElementType::float16}) {
    plans.push_back(
        Bench<Products>(execution, type)
            .plan("linear in " + std::string(name_of(type)), {40}, kFloat32Gate, multiply));
  }
  return plans;
}

std::vector<Benchmark> benchmarks(const Execution& execution) {
  const std::vector<Index> sizes{1, 8, 64, 512, 2048};
  std::vector<Benchmark> all;
  for (const ElementType type : {ElementType::float32, ElementType::bfloat16}) {
    const std::string suffix = " in " + std::string(name_of(type));
    const std::string_view near = type == ElementType::float32 ? kFloat32Gate : kBFloat16Gate;
    for (const Kernel& kernel : kernels()) {
      if (kernel.units == 0) continue;
      const Bench<Layer> bench(execution, Setting{.type = type, .timed = true});
      qualify::Plan plan = kernel.chain != nullptr
                               ? against_chain(bench, kernel, kernel.chain, suffix, sizes)
                           : kernel.fused == step<true>
                               ? against_chain(bench, kernel, step_in_parts, suffix, sizes, near)
                               : against_reference(bench, kernel, suffix, sizes, near);
      plan.pairs = 10;
      all.push_back(bench.benchmark(std::move(plan), [units = kernel.units](const Layer& layer) {
        return qualify::Demand{static_cast<double>(units * layer.copies[0].value.byte_count())};
      }));
    }
  }
  for (const Kernel& kernel : kernels()) {
    const Bench<Layer> bench(execution, Setting{.type = ElementType::float32, .timed = true});
    if (kernel.units > 0) all.push_back({against_copy(bench, kernel)});
  }
  return all;
}

}  // namespace of_ple

Part ple_part() { return {"ple", of_ple::parity, of_ple::benchmarks}; }

}  // namespace assay::cases
