#pragma once

#include <random>
#include <string>
#include <vector>

#include "qualify/runner.h"

namespace assay::qualify {

// The comparison at one size. Each step writes to `result` as it goes, so that an interruption
// loses nothing, and throws Failure if a side is at fault.
class Trial {
 public:
  // The arguments must outlive it, and `options` must have a clock.
  Trial(const Plan& plan, const Options& options, Case& result);
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;

  void gate();
  void measure(std::mt19937_64& random);

  // The estimates from whatever pairs there are.
  void summarise();

 private:
  void gate_outputs(const Runner& side, const Arrays& outputs);
  void gate_again(Runner& side);
  Index warm_up(Runner& side, double first_run_s);
  Times time(Runner& side);
  void run_pairs(Runner& second, std::mt19937_64& random, std::vector<Pair>& pairs);
  void enter(std::string_view step);

  const Plan& plan_;
  const Options& options_;
  Case& result_;
  std::string step_;
  double fraction_ = 0;
  std::function<void()> poll_;
  Index turn_ = 0;
  Runner baseline_;
  Runner candidate_;
  Arrays expected_;
  std::array<double, 2> first_run_s_{};
};

}  // namespace assay::qualify
