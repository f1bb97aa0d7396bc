#pragma once

// Header only, so that just the parts that include it link FFTW.

#include <fftw3.h>

#include <complex>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/memory.h"

namespace assay {

enum class FftSign { forward = FFTW_FORWARD, backward = FFTW_BACKWARD };

// A length, and the distances between neighbours in the input and the output, in elements.
using FftAxis = fftw_iodim64;

// An unnormalised complex transform. Plans are estimated, never measured, so that results repeat.
// Any thread may run one, on arrays aligned to 16 bytes.
template <typename Real>
class Fft {
 public:
  using Complex = std::complex<Real>;

  Fft(const std::vector<FftAxis>& axes, const std::vector<FftAxis>& batch, FftSign sign,
      bool in_place) {
    // An estimating planner looks at the arrays' addresses and never at their contents.
    Buffer<Native> in(1);
    Buffer<Native> out(1);
    const auto plan = [&] {
      plan_.reset(kPlan(static_cast<int>(axes.size()), axes.data(), static_cast<int>(batch.size()),
                        batch.data(), in.data(), in_place ? in.data() : out.data(),
                        static_cast<int>(sign), kFlags),
                  kDestroy);
    };
    [[maybe_unused]] static const bool kThreadSafe =
        (fftw_make_planner_thread_safe(), fftwf_make_planner_thread_safe(), true);
    static std::mutex turn;
    const std::lock_guard lock(turn);
    plan();
    // Other code in the process may have asked for threads, and that changes the algorithm.
    if (const int threads = kThreads(); threads != 1) {
      kSetThreads(1);
      plan();
      kSetThreads(threads);
    }
    if (!plan_) throw std::runtime_error("FFTW could not plan a transform.");
  }

  // One contiguous line, out of place.
  static Fft line(Index length, FftSign sign) { return Fft({{length, 1, 1}}, {}, sign, false); }

  // A 2D array, in place, whose rows are `stride` elements apart.
  static Fft plane(Shape shape, Index stride, FftSign sign) {
    return Fft({{shape.rows, stride, stride}, {shape.columns, 1, 1}}, {}, sign, true);
  }

  void operator()(Complex* in, Complex* out) const {
    if constexpr (kSingle) {
      fftwf_execute_dft(plan_.get(), reinterpret_cast<Native*>(in), reinterpret_cast<Native*>(out));
    } else {
      fftw_execute_dft(plan_.get(), reinterpret_cast<Native*>(in), reinterpret_cast<Native*>(out));
    }
  }
  void operator()(Complex* data) const { (*this)(data, data); }

 private:
  static constexpr bool kSingle = std::is_same_v<Real, float>;
  using Native = std::conditional_t<kSingle, fftwf_complex, fftw_complex>;

  static constexpr auto kPlan =
      std::get<kSingle>(std::pair(&fftw_plan_guru64_dft, &fftwf_plan_guru64_dft));
  static constexpr auto kDestroy =
      std::get<kSingle>(std::pair(&fftw_destroy_plan, &fftwf_destroy_plan));
  static constexpr auto kThreads = kSingle ? fftwf_planner_nthreads : fftw_planner_nthreads;
  static constexpr auto kSetThreads = kSingle ? fftwf_plan_with_nthreads : fftw_plan_with_nthreads;

  // Even an estimate reuses the plans that other code in the process has measured, unless it has a
  // restriction that they lack. This one changes nothing for lines of up to 65,536 values.
  static constexpr unsigned kFlags = FFTW_ESTIMATE | FFTW_CONSERVE_MEMORY;

  std::shared_ptr<std::conditional_t<kSingle, fftwf_plan_s, fftw_plan_s>> plan_;
};

// The smallest power of two, or 5/4 or 3/2 of one, from `minimum` up. It is a multiple of 8.
inline Index fast_fft_length(Index minimum) {
  for (Index length = 16;; length *= 2) {
    if (length >= minimum) return length;
    if (length >= 32 && length / 4 * 5 >= minimum) return length / 4 * 5;
    if (length / 2 * 3 >= minimum) return length / 2 * 3;
  }
}

}  // namespace assay
