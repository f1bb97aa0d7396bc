#include "ssb/image/inversion.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <utility>

#include "core/numbers.h"
#include "ssb/fit/frequencies.h"

namespace assay::ssb {
namespace {

constexpr double kSmoothness_inv_A = 1;  // above this, the damping grows as the fourth power
constexpr Index kCachedBytes = Index{4} << 20;

// The frequencies of the fine grid, within the passband, that fold onto one of the scan's.
struct Family {
  Family(const Imaging& job, Bin bin) : shape(job.shape()) {
    for (Index row = bin.row; row < shape.rows; row += job.geometry.scan.rows) {
      for (Index column = bin.column; column < shape.columns; column += job.geometry.scan.columns) {
        const Vector2 q = job.frequency(row, column);
        if (q.norm() >= job.geometry.pixels.aperture.passband()) continue;
        members.push_back({row, column});
        frequencies.push_back(q);
      }
    }
  }

  [[nodiscard]] Index size() const { return std::ssize(members); }
  [[nodiscard]] Index place(Index i) const {
    return members[i].row * shape.columns + members[i].column;
  }
  [[nodiscard]] Index mirror(Index i) const {
    return wrap(-members[i].row, shape.rows) * shape.columns +
           wrap(-members[i].column, shape.columns);
  }

  Shape shape;
  std::vector<Bin> members;
  std::vector<Vector2> frequencies;
};

// The scan's frequencies that have a family.
std::vector<Bin> list_bins(const Imaging& job) {
  std::vector<Bin> bins;
  for (const Frequency& frequency : half_plane(job.geometry, INFINITY)) {
    const Bin bin = locate(frequency, job.geometry.scan).bin;
    if (Family(job, bin).size() > 0) bins.push_back(bin);
  }
  return bins;
}

}  // namespace

Image<double> transfer_power(const Imaging& job) {
  const auto kernels = job.backend.overlaps(job.model);
  const double total = job.geometry.pixels.sum_aperture(2);
  const Shape shape = job.shape();
  Image<double> power(shape);
  const auto mirrored = [&](Index row, Index column) {
    return 2 * column > shape.columns && 2 * row != shape.rows;
  };
  job.context.for_each(shape.rows, [&](Index row) {
    for (Index column = 0; column < shape.columns; ++column) {
      const Vector2 q = job.frequency(row, column);
      if (mirrored(row, column) || q.norm() >= job.geometry.pixels.aperture.passband()) continue;
      power(row, column) = kernels->products({&q, 1}, false)(0, 0).real() / total;
    }
  });
  job.context.for_each(shape.rows, [&](Index row) {
    for (Index column = 0; column < shape.columns; ++column) {
      if (mirrored(row, column))
        power(row, column) = power(wrap(-row, shape.rows), shape.columns - column);
    }
  });
  return power;
}

void solve_aliases(const Imaging& job, double damping, FineSpectrum& phase,
                   FineSpectrum& absorption) {
  const auto kernels = job.backend.overlaps(job.model);
  const bool both = !absorption.values.empty();
  const double total = job.geometry.pixels.sum_aperture(2);
  const double ridge = damping * job.geometry.pixels.sum_aperture(4) / total;
  const std::vector<Bin> bins = list_bins(job);
  const std::array<FineSpectrum, 2> sums{std::exchange(phase, FineSpectrum(phase.shape)),
                                         std::exchange(absorption, FineSpectrum(absorption.shape))};
  job.context.for_each(std::ssize(bins), [&](Index b) {
    const Family family(job, bins[b]);
    const Index count = family.size();
    Eigen::MatrixXcd normal = kernels->products(family.frequencies, both) / total;
    Eigen::VectorXcd x(normal.rows());
    for (Index i = 0; i < x.size(); ++i) {
      const double q = family.frequencies[i % count].norm() * job.aperture_radius;
      normal(i, i) += ridge * square(1 + square(q / kSmoothness_inv_A));
      x[i] = sums.at(i / count).values[family.place(i % count)];
    }
    normal.ldlt().solveInPlace(x);
    for (Index i = 0; i < x.size(); ++i) {
      FineSpectrum& out = i < count ? phase : absorption;
      out.values[family.place(i % count)] = x[i];
      out.values[family.mirror(i % count)] = i < count ? -std::conj(x[i]) : std::conj(x[i]);
    }
  });
}

Index gathered_bytes(const Context& context) {
  return std::min(Index{1} << 30, context.memory_limit() / 8);
}

FineSpectrum deconvolve(const Imaging& job, double damping) {
  const Pixels& pixels = job.geometry.pixels;
  const auto kernels = job.backend.overlaps(job.model);
  const Index count = std::ssize(pixels.positions);
  const double total = pixels.sum_aperture(2);
  const double epsilon = damping * square(total);

  // What the empty field gives, where G is the aperture's square with a mean of one.
  std::vector<std::complex<double>> flat;
  for (const Vector2& k : pixels.positions) {
    flat.emplace_back(square(pixels.aperture(k)) * static_cast<double>(count) / total);
  }
  const double unit = kernels->deconvolve(flat, Vector2::Zero(), epsilon)[0].real();

  std::vector<Bin> bins = list_bins(job);
  std::ranges::stable_sort(bins, {}, &Bin::column);
  Index room = gathered_bytes(job.context);
  if (job.backend.gathers_in_place()) room = std::min(room, kCachedBytes);
  const Index at_once = std::max<Index>(1, room / Index{sizeof(flat[0])} / count);
  FineSpectrum wave(job.shape());
  for (Index first = 0; first < std::ssize(bins); first += at_once) {
    const auto some = std::span(bins).subspan(first, std::min(at_once, std::ssize(bins) - first));
    const Eigen::MatrixXcd values = job.backend.gather(some);
    job.context.for_each(std::ssize(some), [&](Index b) {
      const Family family(job, some[b]);
      for (Index i = 0; i < family.size(); ++i) {
        const Eigen::Vector2cd sums = kernels->deconvolve({values.col(b).data(), flat.size()},
                                                          family.frequencies[i], epsilon);
        wave.values[family.place(i)] = sums[0] / unit;
        wave.values[family.mirror(i)] = std::conj(sums[1]) / unit;
      }
    });
  }
  return wave;
}

}  // namespace assay::ssb
