#include "qualify/trial.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/os/file.h"
#include "qualify/hash.h"
#include "qualify/statistics.h"

namespace assay::qualify {
namespace {

constexpr Index kMaxRepeats = 100000;
constexpr double kWarmAfterS = 1;  // a first run this long is warm-up enough

bool holds_nothing(const Arrays& outputs) {
  return std::ranges::all_of(outputs, [](const auto& named) { return named.second.bytes.empty(); });
}

bool matches(const std::string& glob, const std::string& name) {
  return glob == name || os::matches_glob(glob, name);
}

const Gate& gate_for(const Plan& plan, const std::string& output) {
  const Gate* chosen = &plan.gate;
  std::size_t longest = 0;
  for (const auto& [glob, gate] : plan.gates) {
    if (glob == output) return gate;
    if (glob.size() > longest && matches(glob, output))
      std::tie(chosen, longest) = std::pair(&gate, glob.size());
  }
  return *chosen;
}

// Keeps, for each output, the run that came closest to failing.
void keep_worst(std::vector<Check>& checks, Check check) {
  const auto place = std::ranges::lower_bound(checks, check.output, {}, &Check::output);
  if (place == checks.end() || place->output != check.output) {
    checks.insert(place, std::move(check));
  } else if (check.used > place->used) {
    *place = std::move(check);
  }
}

}  // namespace

Trial::Trial(const Plan& plan, const Options& options, Case& result)
    : plan_(plan),
      options_(options),
      result_(result),
      poll_([this] {
        try {
          if (options_.progress) options_.progress(step_, fraction_);
        } catch (...) {
          throw Cancelled{std::current_exception()};
        }
      }),
      baseline_(plan, Runner::Role::baseline, result.size.value_or(0), options.clock, poll_, turn_),
      candidate_(plan, Runner::Role::candidate, result.size.value_or(0), options.clock, poll_,
                 turn_) {}

void Trial::enter(std::string_view step) {
  step_ = result_.size ? fmt::format("size {}, {}", *result_.size, step) : step;
  fraction_ = 0;
}

void Trial::gate() {
  enter("gate");
  if (plan_.set_up) {
    const Arrays inputs = plan_.set_up(result_.size.value_or(0));
    if (!inputs.empty()) result_.inputs_sha256 = hash_arrays(inputs);
  }
  // The candidate goes first, so that it cannot find the baseline's answer in recycled memory.
  const Runner::Result candidate = candidate_.run(1, true);
  Runner::Result baseline = baseline_.run(1, true);
  first_run_s_ = {baseline.times[kWhole], candidate.times.at(kWhole)};
  expected_ = std::move(baseline.outputs);
  if (plan_.needs_output && holds_nothing(expected_))
    throw baseline_.failure(Cause::no_output, "wrote nothing for the gate");
  for (const auto& entry : plan_.gates) {
    const std::string& glob = entry.first;
    if (std::ranges::none_of(expected_,
                             [&](const auto& output) { return matches(glob, output.first); }))
      throw baseline_.failure(Cause::no_output, fmt::format("wrote no '{}' for its gate", glob));
  }
  gate_outputs(candidate_, candidate.outputs);
}

void Trial::gate_outputs(const Runner& side, const Arrays& outputs) {
  std::optional<Failure> first;
  const auto fail = [&](Cause cause, const std::string& what) {
    if (!first) first = side.failure(cause, what);
  };
  for (const auto& [name, expected] : expected_) {
    const auto actual = outputs.find(name);
    if (actual == outputs.end()) {
      fail(Cause::no_output, fmt::format("did not write '{}'", name));
      continue;
    }
    Check check = apply_gate(gate_for(plan_, name), expected, actual->second);
    check.output = name;
    if (!check.passed) {
      fail(Cause::gate,
           fmt::format("{} {} on '{}': {}",
                       &side == &baseline_ ? "does not repeat its own first run to" : "fails",
                       check.gate, name, check.detail));
    }
    if (&side == &candidate_) keep_worst(result_.checks, std::move(check));
  }
  for (const auto& [name, actual] : outputs) {
    if (!expected_.contains(name))
      fail(Cause::gate, fmt::format("wrote '{}', which the baseline's first run did not", name));
  }
  if (first) throw Failure(*first);
}

// State that builds up over many runs shows only afterwards.
void Trial::gate_again(Runner& side) {
  if (!plan_.gate_every_run && !expected_.empty()) gate_outputs(side, side.run(1, true).outputs);
}

// Returns how many runs make one timing.
Index Trial::warm_up(Runner& side, double first_run_s) {
  if (first_run_s >= std::max(kWarmAfterS, 1000 * plan_.min_sample_s)) return 1;
  for (Index repeats = 1;; repeats = std::min(2 * repeats, kMaxRepeats)) {
    const double seconds = side.run(repeats, false).times[kWhole] * static_cast<double>(repeats);
    if (!(seconds < plan_.min_sample_s) || repeats == kMaxRepeats) return repeats;
  }
}

Times Trial::time(Runner& side) {
  Runner::Result run = side.run(result_.repeats[&side == &baseline_ ? 0 : 1], plan_.gate_every_run);
  if (!run.times.contains(plan_.stage))
    throw side.failure(Cause::no_output, fmt::format("timed no stage '{}'", plan_.stage));
  if (plan_.gate_every_run) gate_outputs(side, run.outputs);
  return std::move(run.times);
}

// Each block is ABBA or BAAB, so drift and the effect of going first fall on both sides alike.
void Trial::run_pairs(Runner& second, std::mt19937_64& random, std::vector<Pair>& pairs) {
  for (int i = 0; i < plan_.pairs; ++i) {
    fraction_ = static_cast<double>(i) / plan_.pairs;
    Pair pair;
    pair.candidate_first = i % 2 == 0 ? random() % 2 == 0 : !pairs.back().candidate_first;
    if (pair.candidate_first) pair.candidate = time(second);
    pair.baseline = time(baseline_);
    if (!pair.candidate_first) pair.candidate = time(second);
    pairs.push_back(std::move(pair));
  }
}

void Trial::measure(std::mt19937_64& random) {
  enter("warm up");
  result_.repeats[1] = warm_up(candidate_, first_run_s_[1]);
  result_.repeats[0] = warm_up(baseline_, first_run_s_[0]);
  enter("calibrate");
  run_pairs(baseline_, random, result_.calibration_pairs);
  enter("pair");
  run_pairs(candidate_, random, result_.pairs);
  gate_again(candidate_);
}

void Trial::summarise() {
  result_.calibration = estimate(result_.calibration_pairs, plan_.stage);
  if (result_.calibration)
    result_.min_effect = calibrated_effect(plan_.min_effect, *result_.calibration);
  result_.estimate = estimate(result_.pairs, plan_.stage);
  if (result_.pairs.empty()) return;
  for (const auto& [stage, seconds] : result_.pairs.front().baseline) {
    if (const auto found = estimate(result_.pairs, stage)) result_.stages[stage] = *found;
  }
}

}  // namespace assay::qualify
