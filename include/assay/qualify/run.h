#pragma once

#include <exception>
#include <functional>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "assay/core/array.h"

namespace assay::qualify {

// Seconds since any fixed moment.
using Clock = std::function<double()>;

// Seconds for each stage of one run. kWhole is always there.
using Times = std::map<std::string, double, std::less<>>;
inline constexpr const char* kWhole = "whole";

// Why a size has no timing verdict.
enum class Cause {
  none,
  gate,
  crash,
  timeout,
  no_output,
  fallback,
  changed,      // the plan, a file or the machine is not what was frozen
  unavailable,  // a device is absent
  interrupted,
  background  // a command left work running
};

// A side throws this to name the cause. Any other std::exception is a crash. The message follows
// "The candidate", as in "needs a GPU".
class Failure : public std::runtime_error {
 public:
  Failure(Cause why, const std::string& what) : std::runtime_error(what), cause(why) {}
  Cause cause;
};

// A side throws this to end the whole comparison, which then throws `reason`.
struct Cancelled {
  std::exception_ptr reason;
};

// What a side is handed each time it runs.
class Run {
 public:
  [[nodiscard]] Index size() const { return size_; }

  // Counts both sides' runs at this size. Use copy `turn() % copies_past_cache(bytes)` of the
  // buffers.
  [[nodiscard]] Index turn() const { return turn_; }

  // Whether this run's outputs are gated. If not, `output` does nothing.
  [[nodiscard]] bool gated() const { return gated_; }

  // Times `work` apart, as a stage such as "preparation", "transfer" or "kernel".
  template <typename Work>
  void time(std::string_view stage, Work&& work) {
    const double start = now();
    std::forward<Work>(work)();
    add_seconds(stage, now() - start);
  }

  // Leaves `work` out of the whole run's time.
  template <typename Work>
  void untimed(Work&& work) {
    const double start = now();
    std::forward<Work>(work)();
    exclude_seconds(now() - start);
  }

  [[nodiscard]] double now() const { return clock_(); }
  void add_seconds(std::string_view stage, double seconds);
  void exclude_seconds(double seconds) { excluded_ += seconds; }

  // Call this on a buffer before writing to it. In a gated run it fills the buffer with a pattern
  // that differs between the sides, so that an element left unwritten cannot pass.
  template <std::ranges::contiguous_range Values>
  void poison(Values&& buffer) {
    if (gated_) poison_bytes(std::as_writable_bytes(std::span(buffer)));
  }

  void output(const std::string& name, Array values);
  template <std::ranges::contiguous_range Values>
  void output(const std::string& name, const Values& values) {
    if (gated_) untimed([&] { output(name, Array::of(values)); });
  }

  void ran_on(std::string_view backend) { backend_ = backend; }
  void fell_back(std::string_view why) { fallback_ = why.empty() ? "no reason given" : why; }

  // Lets the caller of the comparison cancel a long run.
  void poll() const { poll_(); }

 private:
  friend class Runner;
  Run(const Clock& clock, const std::function<void()>& poll) : clock_(clock), poll_(poll) {}
  void poison_bytes(std::span<std::byte> bytes);

  const Clock& clock_;
  const std::function<void()>& poll_;
  Index size_ = 0;
  Index turn_ = 0;
  bool gated_ = false;
  std::byte poison_{};
  double excluded_ = 0;
  Times times_;
  Arrays outputs_;
  std::string backend_;
  std::string fallback_;
};

// How many copies of `bytes` of buffers fill the last cache twice over, up to kMaxCopies.
inline constexpr Index kMaxCopies = 4096;
Index copies_past_cache(Index bytes);

}  // namespace assay::qualify
