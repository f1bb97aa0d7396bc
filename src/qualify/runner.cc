#include "qualify/runner.h"

#include <fmt/format.h>

namespace assay::qualify {

Runner::Runner(const Plan& plan, Role role, Index size, const Clock& clock,
               const std::function<void()>& poll, Index& turn)
    : plan_(plan),
      role_(role),
      side_(role == Role::baseline ? plan.baseline : plan.candidate),
      size_(size),
      clock_(clock),
      poll_(poll),
      turn_(turn) {}

Failure Runner::failure(Cause cause, std::string_view what) const {
  return {cause, fmt::format("The {} {}{}", role_ == Role::baseline ? "baseline" : "candidate",
                             what, what.ends_with('.') ? "" : ".")};
}

void Runner::run_once(Run& run) {
  run.turn_ = turn_++;
  run.backend_.clear();
  try {
    side_.run(run);
  } catch (const Failure& named) {
    throw failure(named.cause, named.what());
  } catch (const std::exception& error) {
    throw failure(Cause::crash, fmt::format("threw an exception: {}", error.what()));
  }
  if (!run.fallback_.empty()) throw failure(Cause::fallback, "fell back: " + run.fallback_);
  if (side_.backend.empty() || run.backend_ == side_.backend) return;
  throw failure(Cause::fallback,
                run.backend_.empty()
                    ? "did not show that it ran on " + side_.backend
                    : fmt::format("ran on {}, not {}", run.backend_, side_.backend));
}

Runner::Result Runner::run(Index repeats, bool gated) {
  poll_();
  Run run(clock_, poll_);
  run.size_ = size_;
  // As floats, the candidate's pattern is NaN and the baseline's is near the end of the range.
  run.poison_ = role_ == Role::baseline ? std::byte{0xFE} : std::byte{0xFF};
  const double start = clock_();
  for (Index left = repeats; left > 0; --left) {
    run.gated_ = gated && left == 1;
    run_once(run);
  }
  run.times_[kWhole] = clock_() - start - run.excluded_;
  for (auto& [stage, seconds] : run.times_) seconds /= static_cast<double>(repeats);
  if (run.times_[kWhole] > plan_.timeout_s)
    throw failure(Cause::timeout, fmt::format("ran past its limit of {:g} s", plan_.timeout_s));
  return {std::move(run.times_), std::move(run.outputs_)};
}

}  // namespace assay::qualify
