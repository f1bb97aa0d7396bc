#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/ledger.h"
#include "core/threads.h"

namespace assay {

// The threads, memory and current stage of one job.
class Context {
 public:
  explicit Context(const Execution& execution);

  [[nodiscard]] int threads() const { return execution_.threads; }
  [[nodiscard]] Index memory_limit() const { return ledger_.limit(); }
  [[nodiscard]] MemoryLedger& memory() { return ledger_; }
  [[nodiscard]] bool uses_gpu() const { return execution_.device == Device::cuda; }
  [[nodiscard]] const Gpu& gpu() const { return execution_.gpu; }

  // Names the work for the progress callback while it lives, and adds its duration to `seconds`.
  // Stages do not nest.
  class Stage {
   public:
    Stage(Context& context, std::string name, std::map<std::string, double>& seconds);
    ~Stage();
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;

   private:
    double& seconds_;
    double start_;
  };

  // These three are those of Threads, for the current stage. Loops may nest.
  void poll(double fraction = 0) const { runner().poll(fraction); }

  template <typename Body>
  void for_each(Index count, const Body& body) {
    runner().for_each(count, [&](Index i, int) { body(i); });
  }

  template <typename Make, typename Fold>
  void fold_in_order(Index count, const Make& make, const Fold& fold) {
    runner().fold_in_order(count, make, fold);
  }

 private:
  [[nodiscard]] Threads runner() const {
    return {execution_, stage_, threads(), caller_, arena_.get()};
  }

  Execution execution_;  // with the threads that the job gets
  MemoryLedger ledger_;
  std::shared_ptr<Threads::Arena> arena_;
  std::string stage_;
  Threads::Id caller_ = nullptr;
};

}  // namespace assay
