#include "assay/qualify/compare.h"

#include <fmt/chrono.h>

#include <chrono>
#include <set>

#include "assay/core/version.h"
#include "qualify/manifest.h"
#include "qualify/statistics.h"
#include "qualify/trial.h"

namespace assay::qualify {
namespace {

double steady_seconds() {
  using std::chrono::steady_clock;
  static const auto kStart = steady_clock::now();
  return std::chrono::duration<double>(steady_clock::now() - kStart).count();
}

void set_fault(Case& result, Cause cause, std::string reason) {
  result.verdict = cause == Cause::unavailable   ? Verdict::not_run
                   : cause == Cause::interrupted ? Verdict::inconclusive
                                                 : Verdict::disqualified;
  result.cause = cause;
  result.reason = std::move(reason);
}

class Comparison {
 public:
  Comparison(const Plan& plan, const Manifest& frozen, Options options, bool timed)
      : plan_(plan), options_(std::move(options)), timed_(timed), random_(plan.seed) {
    validate(plan);
    if (!options_.clock) options_.clock = steady_seconds;
    record_.name = plan.name.empty() ? "Comparison" : plan.name;
    record_.started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr)));
    record_.assay_version = version();
    record_.manifest = frozen;
    record_.cases.resize(std::max<std::size_t>(plan.sizes.size(), 1));
    for (std::size_t i = 0; i < record_.cases.size(); ++i) {
      Case& result = record_.cases[i];
      if (!plan.sizes.empty()) result.size = plan.sizes[i];
      result.min_effect = plan.min_effect;
      result.cause = Cause::interrupted;
      result.reason = "The comparison was interrupted before this size.";
    }
  }

  Record run(bool just_frozen) {
    try {
      if (just_frozen || still_as_frozen()) {
        for (Case& result : record_.cases) run_case(result);
        still_as_frozen();
      }
    } catch (const Cancelled& cancelled) {
      keep_interrupted();
      std::rethrow_exception(cancelled.reason);
    } catch (...) {
      keep_interrupted();
      throw;
    }
    return std::move(record_);
  }

 private:
  bool still_as_frozen() {
    const Changes changes = find_changes(plan_, record_.manifest, options_.progress);
    for (const std::string& sentence : changes.watched) warn(sentence);
    if (changes.disqualifying.empty()) return true;
    std::string reason = changes.disqualifying.front();
    if (changes.disqualifying.size() > 1)
      reason += fmt::format(" Other changes: {}.", changes.disqualifying.size() - 1);
    for (Case& result : record_.cases) {
      const bool failed = result.verdict == Verdict::disqualified;
      set_fault(result, Cause::changed, failed ? reason + " " + result.reason : reason);
    }
    return false;
  }

  void run_case(Case& result) {
    set_fault(result, Cause::interrupted, "The comparison was interrupted at this size.");
    Trial trial(plan_, options_, result);
    try {
      trial.gate();
      warn_of_weak_gates(result);
      if (timed_) trial.measure(random_);
    } catch (const Failure& failure) {
      trial.summarise();
      return set_fault(result, failure.cause, failure.what());
    } catch (...) {
      trial.summarise();
      throw;
    }
    trial.summarise();
    result.cause = Cause::none;
    result.reason.clear();
    if (!timed_) {
      result.verdict = Verdict::passed;
    } else if (result.estimate && result.calibration) {
      result.verdict = decide(*result.estimate, plan_.min_effect, result.min_effect);
    } else {
      result.reason = "The clock gave a time that is not positive.";
    }
  }

  void warn_of_weak_gates(const Case& result) {
    if (result.checks.empty()) warn("There were no outputs to gate, so only time was compared.");
    for (const Check& check : result.checks) {
      if (check.shared_nans > 0)
        warn(fmt::format("Both sides have NaN at the same places in '{}'.", check.output));
    }
  }

  void warn(const std::string& sentence) {
    if (warned_.insert(sentence).second) record_.warnings.push_back(sentence);
  }

  void keep_interrupted() {
    record_.interrupted = true;
    if (options_.on_interrupt) options_.on_interrupt(record_);
  }

  const Plan& plan_;
  Options options_;
  bool timed_;
  std::mt19937_64 random_;
  Record record_;
  std::set<std::string> warned_;
};

}  // namespace

Record compare(const Plan& plan, const Manifest& frozen, const Options& options) {
  return Comparison(plan, frozen, options, true).run(false);
}

Record compare(const Plan& plan, const Options& options) {
  return Comparison(plan, freeze(plan, options.progress), options, true).run(true);
}

Record check(const Plan& plan, const Manifest& frozen, const Options& options) {
  return Comparison(plan, frozen, options, false).run(false);
}

Record check(const Plan& plan, const Options& options) {
  return Comparison(plan, freeze(plan, options.progress), options, false).run(true);
}

}  // namespace assay::qualify
