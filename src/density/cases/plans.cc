#include "assay/density/density.h"

#include <cmath>

#include "cases/cases.h"
#include "cases/values.h"
#include "density/backend.h"

// A case's size is N, the number of levels.
namespace assay::cases {
namespace of_density {

using qualify::Run;

struct Setting {
  Index batch;
  Index steps;
  Index slots;
  Index features = 0;
  ElementType storage = ElementType::float32;
  bool rotated = false;

  [[nodiscard]] density::Sizes sizes(Index levels) const { return {batch, steps, slots, levels}; }
};

constexpr Setting kWide{2, 9, 21, 37};  // a full vector, one across two sequences, and a remnant
constexpr Setting kLong{2, 300, 1, 5};  // is cut into chunks, with steps left over
constexpr Setting kFull{32, 128, 64, 1453, ElementType::float32, true};

Side on(const Execution& execution, bool tuned, const Run& run) {
  return {execution, tuned ? tuned_device(execution) : Device::reference, run};
}

// Every tensor of the scans, filled by a forward pass.
struct Tensors {
  explicit Tensors(const density::Sizes& sizes, ElementType storage = ElementType::float32)
      : a(sizes.matrices()),
        c(sizes.matrices()),
        states(sizes.matrices()),
        hermitian_states(sizes.matrices()),
        grad_a(sizes.matrices()),
        grad_c(sizes.matrices()),
        grad_controls(sizes.controls(), storage),
        carry_out(sizes.carry()),
        grad_carry(sizes.carry()) {
    std::mt19937 random(1);
    controls = Values::normal(sizes.controls(), random);
    for (Index i = 0; i < controls.view().size(); i += density::count_controls(sizes.levels)) {
      controls.set(i, controls[i] + 3);
    }
    controls = controls.converted(storage);
    carry = Values::normal(sizes.carry(), random, 0.2);
    grad_states = Values::normal(sizes.matrices(), random);
    grad_carry_out = Values::normal(sizes.carry(), random);
    density::controller({controls, a, c});
    density::scan({a, c, carry, states});
    density::scan({a, c, carry, hermitian_states, {}, true});
  }

  Values a, c, states, hermitian_states, grad_a, grad_c, grad_controls, carry_out, grad_carry;
  Values controls, carry, grad_states, grad_carry_out;
};

struct Scans {
  Scans(Index levels, Execution given, const Setting& setting) : execution(std::move(given)) {
    copies.emplace_back(setting.sizes(levels), setting.storage);
    const Index fewest_bytes = copies[0].controls.byte_count() + copies[0].states.byte_count();
    while (setting.rotated && std::ssize(copies) < qualify::copies_past_cache(fewest_bytes)) {
      copies.emplace_back(setting.sizes(levels), setting.storage);
    }
  }
  [[nodiscard]] Arrays inputs() const { return {{"controls", copies[0].controls.array()}}; }
  [[nodiscard]] const Tensors& at(const Run& run) const {
    return copies[run.turn() % copies.size()];
  }

  Execution execution;
  std::vector<Tensors> copies;
};

enum class Form { general, hermitian, fused };

template <Form kForm>
void forward(Scans& scans, bool tuned, Run& run) {
  const Side side = on(scans.execution, tuned, run);
  const Tensors& x = scans.at(run);
  const Values& states = x.grad_c.poisoned(run);  // `x.states` is the backward pass's input
  if constexpr (kForm == Form::fused) {
    density::controlled_scan({x.controls, x.carry, states, x.carry_out.poisoned(run)}, side);
  } else {
    density::scan({x.a, x.c, x.carry, states, x.carry_out.poisoned(run), kForm == Form::hermitian},
                  side);
  }
  side.finish();
  states.report(run, "states");
  x.carry_out.report(run, "states at the end");
}

template <Form kForm>
void backward(Scans& scans, bool tuned, Run& run) {
  const Side side = on(scans.execution, tuned, run);
  const Tensors& x = scans.at(run);
  const Values& states = kForm == Form::general ? x.states : x.hermitian_states;
  if constexpr (kForm == Form::fused) {
    density::controlled_scan_backward({x.controls, x.carry, states, x.grad_states, x.grad_carry_out,
                                       x.grad_controls.poisoned(run), x.grad_carry.poisoned(run)},
                                      side);
    x.grad_controls.report(run, "grad_controls");
  } else {
    density::scan_backward(
        {x.a, x.carry, states, x.grad_states, x.grad_carry_out, x.grad_a.poisoned(run),
         x.grad_c.poisoned(run), x.grad_carry.poisoned(run), kForm == Form::hermitian},
        side);
    x.grad_a.report(run, "grad_a");
    x.grad_c.report(run, "grad_c");
  }
  side.finish();
  x.grad_carry.report(run, "grad_carry");
}

template <Form kForm>
void both_ways(Scans& scans, bool tuned, Run& run) {
  forward<kForm>(scans, tuned, run);
  backward<kForm>(scans, tuned, run);
}

template <int kMatrices, int kControls = 0>
qualify::Demand moves(const Scans& scans) {
  const Tensors& x = scans.copies[0];
  return {.bytes = static_cast<double>(kMatrices * x.a.byte_count() +
                                       kControls * x.controls.byte_count())};
}

// The tensors that depend on the storage type.
struct Projection {
  Projection(const Values& x, const Values& w, const density::Sizes& sizes, ElementType type)
      : features(x.converted(type)),
        weight(w.converted(type)),
        controls(sizes.controls(), type),
        grad_features(x.view().shape, type),
        grad_weight(w.view().shape, type),
        grad_controls(sizes.controls(), type) {}

  Values features, weight, controls, grad_features, grad_weight, grad_controls;
};

struct Layer {
  Layer(Index levels, Execution given, const Setting& setting)
      : execution(std::move(given)), scan(setting.sizes(levels)) {
    const Index controls = density::count_controls(levels);
    const Index outputs = setting.slots * controls;
    std::mt19937 random(2);
    const Values x = Values::normal({setting.batch, setting.steps, setting.features}, random);
    const Values w = Values::normal({outputs, setting.features}, random,
                                    1 / std::sqrt(static_cast<float>(setting.features)));
    bias = Values::normal({outputs}, random, 0.5);
    for (Index i = 0; i < outputs; i += controls) bias.set(i, bias[i] + 3);
    grad_bias = Values({outputs});
    exact.emplace(x, w, setting.sizes(levels), ElementType::float32);
    stored.emplace(x, w, setting.sizes(levels), setting.storage);
  }
  [[nodiscard]] Arrays inputs() const { return {{"weight", exact->weight.array()}}; }

  void train(const Projection& p, bool fused, const Side& where, Run& run) const {
    const Tensors& x = scan;
    density::project({p.features, p.weight, bias, p.controls.poisoned(run)}, where);
    x.states.poisoned(run);
    x.grad_carry.poisoned(run);
    p.grad_controls.poisoned(run);
    if (fused) {
      density::controlled_scan({p.controls, x.carry, x.states}, where);
      density::controlled_scan_backward(
          {p.controls, x.carry, x.states, x.grad_states, {}, p.grad_controls, x.grad_carry}, where);
    } else {
      density::controller({p.controls, x.a, x.c}, where);
      density::scan({x.a, x.c, x.carry, x.states, {}, true}, where);
      density::scan_backward(
          {x.a, x.carry, x.states, x.grad_states, {}, x.grad_a, x.grad_c, x.grad_carry, true},
          where);
      density::controller_backward({p.controls, x.grad_a, x.grad_c, p.grad_controls}, where);
    }
    density::project_backward({p.features, p.weight, p.grad_controls, p.grad_features.poisoned(run),
                               p.grad_weight.poisoned(run), grad_bias.poisoned(run)},
                              where);
    where.finish();
    x.states.report(run, "states");
    x.grad_carry.report(run, "grad_carry");
    p.grad_features.report(run, "grad_features");
    p.grad_weight.report(run, "grad_weight");
    grad_bias.report(run, "grad_bias");
  }

  Execution execution;
  Tensors scan;
  Values bias, grad_bias;
  std::optional<Projection> exact, stored;
};

// The reference keeps float32 storage, so a 16-bit gate covers the rounding of the inputs too.
template <bool kFused>
void against_reference(Layer& layer, bool tuned, Run& run) {
  layer.train(tuned ? *layer.stored : *layer.exact, kFused, on(layer.execution, tuned, run), run);
}

void against_unfused(Layer& layer, bool tuned, Run& run) {
  layer.train(*layer.stored, tuned, on(layer.execution, true, run), run);
}

qualify::Demand three_products(const Layer& layer) {
  const Projection& p = *layer.exact;
  return {.float32_flops = 6.0 * static_cast<double>(p.controls.view().size()) *
                           static_cast<double>(p.weight.view().shape[1])};
}

constexpr std::string_view kStateGate = "atol=5e-6";
constexpr std::string_view kGradientGate = "of_largest=1e-5";

qualify::Plan with_state_gate(qualify::Plan plan, std::string_view gate = kStateGate) {
  plan.gates["states*"] = qualify::parse_gate(gate);
  return plan;
}

std::vector<qualify::Plan> parity(const Execution& execution) {
  std::vector<qualify::Plan> plans;
  const auto add = [&](const auto& bench, const std::string& name, auto* kernel) {
    plans.push_back(with_state_gate(bench.plan(name, {2, 3, 4}, kGradientGate, kernel)));
  };
  for (const auto& [suffix, setting] :
       {std::pair<std::string, Setting>("", kWide), {" in chunks", kLong}}) {
    const Bench<Scans> scans(execution, setting);
    add(scans, "general scan" + suffix, both_ways<Form::general>);
    add(scans, "Hermitian scan" + suffix, both_ways<Form::hermitian>);
    add(Bench<Layer>(execution, setting), "layer" + suffix, against_reference<true>);
  }
  add(Bench<Layer>(execution, kWide), "unfused layer", against_reference<false>);
  // On the same rounded controls, only the rounding of their gradient may differ. The whole layer's
  // gates are 8 and 32 times the type's roundoff: those are the errors that the manual states.
  for (const auto& [storage, rounded, states, gradients] :
       {std::tuple(ElementType::float16, "rtol=1e-3,of_largest=1e-5", "atol=4e-3",
                   "of_largest=1.6e-2"),
        {ElementType::bfloat16, "rtol=8e-3,of_largest=1e-5", "atol=3.2e-2", "of_largest=0.13"}}) {
    const std::string suffix = " in " + std::string(name_of(storage));
    const Bench<Scans> scans(execution, Setting{2, 9, 21, 0, storage});
    plans.push_back(with_state_gate(
        scans.plan("fused scan" + suffix, {2, 3, 4}, rounded, both_ways<Form::fused>)));
    const Bench<Layer> layer(execution, Setting{2, 64, 21, 37, storage});
    plans.push_back(with_state_gate(
        layer.plan("layer" + suffix, {2, 3, 4}, gradients, against_reference<true>), states));
  }
  return plans;
}

std::vector<Benchmark> benchmarks(const Execution& execution) {
  std::vector<Benchmark> all;
  const auto add = [&](const std::string& name, std::string_view gate, auto* kernel, auto* demand) {
    const Bench<Scans> bench(execution, kFull);
    all.push_back(bench.benchmark(bench.plan(name, {3, 4}, gate, kernel), demand));
    all.back().plan.pairs = 10;
  };
  add("general forward", kStateGate, forward<Form::general>, moves<3>);
  add("general backward", kGradientGate, backward<Form::general>, moves<5>);
  add("Hermitian forward", kStateGate, forward<Form::hermitian>, moves<3>);
  add("Hermitian backward", kGradientGate, backward<Form::hermitian>, moves<5>);
  add("fused forward", kStateGate, forward<Form::fused>, moves<1, 1>);
  add("fused backward", kGradientGate, backward<Form::fused>, moves<2, 2>);
  const Bench<Layer> layer(execution, kFull);
  qualify::Plan step = layer.plan("training step", {3, 4}, kGradientGate, against_unfused);
  step.baseline.name = "unfused";
  all.push_back(layer.benchmark(with_state_gate(step), three_products));
  return all;
}

}  // namespace of_density

Part density_part() { return {"density", of_density::parity, of_density::benchmarks}; }

}  // namespace assay::cases
