#pragma once

#include <complex>
#include <functional>
#include <span>
#include <vector>

#include "core/context.h"
#include "core/fft.h"
#include "ssb/cpu/lanes.h"
#include "ssb/stem.h"
#include "stem/store/store_kernels.h"

namespace assay::ssb::cpu {

inline constexpr Index kStripPairs = 8;  // of scan rows; they fill a cache line of each column

// G for one pixel and one column frequency, over the row frequencies. Both arrays go on
// periodically for at least kMaxLanes more values.
struct Line {
  const float* real;
  const float* imag;
};

// The half spectrum of every disk pixel. A small one is kept. A large one is recomputed from the
// counts when it is needed, which takes far less memory and gives the same bits.
class Spectrum {
 public:
  Spectrum(Context& context, const CleanScan& scan);

  [[nodiscard]] bool is_kept() const { return resident_.data() != nullptr; }
  [[nodiscard]] Index line_count() const { return shape_.columns / 2 + 1; }
  [[nodiscard]] Index padded_length() const { return line_stride_ - kMaxLanes; }

  // One thread's access, a pixel at a time.
  class Reader {
   public:
    explicit Reader(const Spectrum& spectrum);

    void open(Index pixel);

    // Valid until the next call.
    Line line(Index column);

   private:
    friend Spectrum;
    using Complex = std::complex<float>;

    void transform_rows(Index pixel);
    void transform_column(Index column, float* out);

    const Spectrum& spectrum_;
    const float* resident_ = nullptr;
    Index pair_stride_;
    Index strip_stride_;
    Buffer<Complex> by_column_;  // each column frequency's values over the pairs of scan rows
    Buffer<Complex> strip_;
    Buffer<Complex> input_;
    Buffer<float> planes_;
  };

  // Calls use(pixel, reader) with the reader open on each pixel, in any order.
  void for_each(Context& context, const std::function<void(Index, Reader&)>& use) const;

  // Calls add(i, reader, sums) with the reader open on each pixels[i]. Groups of pixels share
  // `size` single-precision sums, and the groups are added in double precision and in order.
  using AddPixel = std::function<void(Index, Reader&, float*)>;
  [[nodiscard]] std::vector<double> sum_over(Context& context, std::span<const Index> pixels,
                                             Index size, const AddPixel& add) const;

 private:
  [[nodiscard]] Reader& reader() const { return readers_.local(); }

  const CleanScan& scan_;
  Shape shape_;
  Index line_stride_;
  ScanImages images_;
  Fft<float> row_fft_;
  Fft<float> column_fft_;
  Buffer<float> resident_;
  MemoryLedger::Reservation reserved_;
  PerThread<Reader> readers_;
};

}  // namespace assay::ssb::cpu
