#include "ssb/image/inversion.h"

#include <Eigen/LU>

#include <algorithm>
#include <utility>

#include "core/numbers.h"
#include "ssb/image/families.h"

namespace assay::ssb {
namespace {

constexpr double kSmoothness_inv_A = 1;  // above this, the damping grows as the fourth power
constexpr Index kCachedBytes = Index{4} << 20;

// The bases that have a family, in order of their columns.
std::vector<Frequency> list_bases(const Families& families) {
  std::vector<Frequency> bases;
  Family family;
  for (Index column = 0; column < families.columns(); ++column) {
    const auto [first, last] = families.rows(column);
    for (Index row = first; row <= last; ++row) {
      families.find({row, column}, family);
      if (family.size() > 0) bases.push_back(family.base);
    }
  }
  return bases;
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
      power(row, column) =
          kernels->transfer({&q, 1}, Absorption::ignored).products(0, 0).real() / total;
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
  const Families families(job);
  const FamilyTransfers transfers(
      job, families, absorption.values.empty() ? Absorption::ignored : Absorption::fitted);
  const Pixels& pixels = job.geometry.pixels;
  const double ridge = damping * pixels.sum_aperture(4) / pixels.sum_aperture(2);
  const std::vector<Frequency> bases = list_bases(families);
  job.context.for_each(std::ssize(bases), [&](Index b) {
    Family family;
    families.find(bases[b], family);
    const Index count = family.size();
    Transfer transfer;
    transfers.find(family, transfer);
    Eigen::MatrixXcd& normal = transfer.responses;
    Eigen::VectorXcd sums(normal.rows());
    for (Index i = 0; i < sums.size(); ++i) {
      const Family::Member& member = family.members[i % count];
      const double q = family.frequencies[i % count].norm() * job.aperture_radius;
      normal.col(i) *= job.of_summing(member.bins);
      normal(i, i) += ridge * square(1 + square(q / kSmoothness_inv_A));
      sums[i] = (i < count ? phase : absorption).values[member.place];
    }
    const Eigen::VectorXcd x = normal.partialPivLu().solve(sums);
    for (Index i = 0; i < x.size(); ++i) {
      FineSpectrum& out = i < count ? phase : absorption;
      out.values[family.members[i % count].place] = x[i];
      out.values[family.members[i % count].mirror] = i < count ? -std::conj(x[i]) : std::conj(x[i]);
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

  const Families families(job);
  std::vector<Frequency> bases = list_bases(families);
  const Shape scan = job.geometry.scan;
  std::erase_if(bases, [&](const Frequency& base) {
    return 2 * base[0] == scan.rows || 2 * base[1] == scan.columns;
  });
  std::vector<Bin> bins;
  for (const Frequency& base : bases) bins.push_back(locate(base, scan).bin);
  Index room = gathered_bytes(job.context);
  if (job.backend.gathers_in_place()) room = std::min(room, kCachedBytes);
  const Index at_once = std::max<Index>(1, room / Index{sizeof(flat[0])} / count);
  FineSpectrum wave(job.shape());
  for (Index first = 0; first < std::ssize(bins); first += at_once) {
    const auto some = std::span(bins).subspan(first, std::min(at_once, std::ssize(bins) - first));
    const Eigen::MatrixXcd values = job.backend.gather(some);
    job.context.for_each(std::ssize(some), [&](Index b) {
      Family family;
      families.find(bases[first + b], family);
      for (Index i = 0; i < family.size(); ++i) {
        const Eigen::Vector2cd sums = kernels->deconvolve({values.col(b).data(), flat.size()},
                                                          family.frequencies[i], epsilon);
        wave.values[family.members[i].place] = sums[0] / unit;
        wave.values[family.members[i].mirror] = std::conj(sums[1]) / unit;
      }
    });
  }
  return wave;
}

}  // namespace assay::ssb
