#include "cases/suite.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwy/targets.h>

#include <algorithm>

#include "assay/qualify/compare.h"
#include "cases/cases.h"
#include "core/os/process.h"
#include "core/reject.h"
#include "core/simd_targets.h"
#include "gpu/queue.h"

namespace assay::cases {
namespace {

std::vector<Part> choose(const std::string& name) {
  std::vector<Part> parts{ssb_part(), ptycho_part(), msrm_part(), density_part(), ple_part()};
  std::vector<std::string_view> names;
  std::ranges::transform(parts, std::back_inserter(names), &Part::name);
  std::erase_if(parts, [&](const Part& part) { return !name.empty() && part.name != name; });
  if (parts.empty()) reject("There is no part '{}'; choose from {}.", name, fmt::join(names, ", "));
  return parts;
}

class OnTarget {
 public:
  explicit OnTarget(std::int64_t target) { hwy::SetSupportedTargetsForTest(target); }
  ~OnTarget() { hwy::SetSupportedTargetsForTest(0); }
  OnTarget(const OnTarget&) = delete;
  OnTarget& operator=(const OnTarget&) = delete;
};

// Where there is no GPU, a plan on CUDA is recorded as not run. Returns whether that is so.
bool excuse_without_gpu(qualify::Plan& plan, const Execution& execution) {
  try {
    plan.candidate.flags = gpu::Queue(execution.gpu).runtime().name();
    return false;
  } catch (const gpu::Unavailable&) {
    plan.set_up = {};
    plan.baseline.run = plan.candidate.run = [](qualify::Run&) {
      throw qualify::Failure(qualify::Cause::unavailable, "needs a GPU");
    };
    return true;
  }
}

// The engines get no progress callback: cancelling from within one would read as its crash.
Execution for_engines(Execution execution) {
  execution.progress = {};
  return execution;
}

// A device that is asked for by name must be there.
void require_tuned(const Execution& execution) {
  if (execution.device == Device::reference)
    reject("The reference is what the others are checked against; choose auto, cpu or cuda.");
  if (execution.device == Device::cuda) gpu::Queue{execution.gpu};
}

bool select(const Selection& selection, const Part& part, qualify::Plan& plan) {
  plan.name = fmt::format("{} {}", part.name, plan.name);
  plan.pairs = selection.pairs.value_or(plan.pairs);
  return plan.name.find(selection.only) != std::string::npos;
}

void finish(const Selection& selection, Suite& suite) {
  if (suite.entries.empty()) reject("No case's name contains '{}'.", selection.only);
  suite.finished = true;
}

qualify::Options prepare(qualify::Plan& plan, const Execution& execution, Suite& suite) {
  plan.candidate.files = {os::executable_path()};
  if (execution.threads > 0)
    plan.candidate.flags +=
        fmt::format("{}{} threads", plan.candidate.flags.empty() ? "" : ", ", execution.threads);
  return {
      .progress =
          [&](std::string_view step, double fraction) {
            if (execution.progress)
              execution.progress(fmt::format("{}, {}", plan.name, step), fraction);
          },
      .on_interrupt = [&](const qualify::Record& record) { suite.entries.push_back({record}); }};
}

}  // namespace

void check_parity(const Selection& selection, const Execution& execution, Suite& suite) {
  require_tuned(execution);
  for (const Part& chosen : choose(selection.part)) {
    const auto check = [&](Device device, const std::string& suffix) {
      if (execution.device != Device::automatic && execution.device != device) return;
      Execution where = for_engines(execution);
      where.device = device;
      for (qualify::Plan& plan : chosen.parity(where)) {
        if (!select(selection, chosen, plan)) continue;
        plan.candidate.name += suffix;
        const bool excused = device == Device::cuda && excuse_without_gpu(plan, execution);
        suite.entries.push_back(
            {qualify::check(plan, prepare(plan, execution, suite)), {}, excused});
      }
    };
    for (const std::int64_t target : simd_targets()) {
      const OnTarget restriction(target);
      check(Device::cpu, fmt::format(" {}", hwy::TargetName(target)));
    }
    check(Device::cuda, "");
  }
  finish(selection, suite);
}

void run_benchmarks(const Selection& selection, const Execution& execution, Suite& suite) {
  require_tuned(execution);
  for (const Part& chosen : choose(selection.part)) {
    for (Benchmark& benchmark : chosen.benchmarks(for_engines(execution))) {
      qualify::Plan& plan = benchmark.plan;
      if (!select(selection, chosen, plan)) continue;
      if (execution.device == Device::cuda) {
        benchmark.demand = {};  // the limits are the CPU's
        excuse_without_gpu(plan, execution);
      }
      if (!suite.limits) suite.limits = qualify::measure_limits(execution);
      std::map<Index, qualify::Demand> demands;
      plan.set_up = [&, set_up = plan.set_up](Index size) {
        Arrays inputs = set_up(size);
        if (benchmark.demand) demands[size] = benchmark.demand();
        return inputs;
      };
      Entry entry{qualify::compare(plan, prepare(plan, execution, suite))};
      for (const qualify::Case& result : entry.record.cases) {
        auto& share = entry.utilisations.emplace_back();
        if (benchmark.demand && result.estimate) {
          share = qualify::utilisation(*suite.limits, demands.at(result.size.value_or(0)),
                                       result.estimate->candidate_s);
        }
      }
      suite.entries.push_back(std::move(entry));
      benchmark = {};  // frees its inputs
    }
  }
  finish(selection, suite);
}

}  // namespace assay::cases
