#include "ssb/image/wiener.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <cmath>

#include "core/numbers.h"
#include "ssb/image/families.h"
#include "ssb/image/ring_powers.h"

namespace assay::ssb {
namespace {

using Complex = std::complex<double>;

constexpr double kSurveyedFrequencies = 4000;
constexpr Index kSurveyedCore = 12;  // every base this near the origin is surveyed
constexpr int kSurveyRounds = 4;
// A peak's power over its noise. Less will do in a crystal, in a ring whose own signal is this
// share of that.
constexpr double kLonePeak = 18;
constexpr double kPeak = 7;
constexpr double kLitRing = 0.15;
constexpr double kPeakInNineBins = 23;
// The weak phase model is off by about this share of the signal, which no solution should amplify.
constexpr double kModelError = 0.02;
constexpr double kFaintestTransfer = 1e-4;
// A transfer is not known to better than this, so one that is smaller is not divided out.
constexpr double kTransferDoubt = 0.005;
constexpr double kDoubtForUnexplained = 0.25;
constexpr double kQuantitative = 0.9;

// More aliases than this are solved for one by one, unless the scan is small enough for the work.
constexpr double kAlwaysJoint = 16;
constexpr double kMostJointWork = 2e9;

// One family's sums are `responses` times its unknowns, with noise whose covariance is in
// proportion to `products`. The unknowns are i times the phase and then any log amplitudes.
struct Equations {
  Transfer transfer;
  Eigen::VectorXcd sums;
  std::vector<Index> rings;  // those of the log amplitude follow those of the phase
};

// The Wiener solution of one family's equations.
class Solver {
 public:
  // For each unknown, its estimate without its own damping, and the power of that estimate's error.
  struct Unbiased {
    Complex value;
    double noise;
  };

  // `signals` are the unknowns' expected powers.
  const std::vector<Unbiased>& solve(const Equations& equations, std::span<const double> signals,
                                     double noise) {
    const auto& [products, responses] = equations.transfer;
    const Index count = std::ssize(signals);
    double power = 0;
    for (Index i = 0; i < count; ++i) power += signals[i] * products(i, i).real();
    noise += square(kModelError) * power + 1e-30;
    unbiased_.resize(count);
    if (count == 1) {
      const double inverse = 1 / (std::norm(responses(0, 0)) + 1e-30);
      unbiased_[0] = {equations.sums[0] * std::conj(responses(0, 0)) * inverse,
                      noise * (products(0, 0).real() + kFaintestTransfer) * inverse};
      return unbiased_;
    }
    covariance_ = noise * products;
    covariance_.diagonal().array() += noise * kFaintestTransfer;
    scaled_ = responses * Eigen::VectorXd::Map(signals.data(), count).asDiagonal();
    covariance_.noalias() += scaled_.lazyProduct(responses.adjoint());
    factor_.compute(covariance_);
    whitened_.resize(count, count + 1);
    whitened_ << responses, equations.sums;
    for (auto column : whitened_.colwise()) factor_.matrixL().solveInPlace(column);
    for (Index i = 0; i < count; ++i) {
      const double precision = whitened_.col(i).squaredNorm() + 1e-30;
      unbiased_[i] = {whitened_.col(i).dot(whitened_.col(count)) / precision,
                      std::max(1 / precision - signals[i], 1e-9 / precision)};
    }
    return unbiased_;
  }

 private:
  Eigen::MatrixXcd covariance_;
  Eigen::MatrixXcd scaled_;
  Eigen::MatrixXcd whitened_;
  Eigen::LLT<Eigen::MatrixXcd> factor_;
  std::vector<Unbiased> unbiased_;
};

// For each ring, the phase's expected power, and the part of that which the image keeps.
using Kept = Eigen::Array2Xd;

class WienerFilter {
 public:
  WienerFilter(const Imaging& job, FineSpectrum& phase, FineSpectrum& absorption)
      : job_(job),
        spectra_{&phase, &absorption},
        sides_(absorption.values.empty() ? 1 : 2),
        families_(job),
        transfers_(job, families_, sides_ == 2 ? Absorption::fitted : Absorption::ignored),
        scale_(job.geometry),
        known_(families_.columns()) {
    const double aliases = static_cast<double>(sides_) * job.aliases();
    joint_ = aliases <= kAlwaysJoint ||
             std::pow(aliases, 3) * static_cast<double>(job.geometry.scan.size()) <= kMostJointWork;
  }

  // Measures the noise and the signal of each ring, on a share of the families.
  void survey(const Image<float>& noise) {
    Survey taken = take_survey(noise);
    std::vector<Reading>& readings = taken.lone;
    const std::vector<Equations>& surveyed = taken.joint;
    noises_ = noise_by_ring(taken.of_noise, scale_.count());
    for (Reading& reading : readings) reading.noise = reading.noise * noises_[reading.ring] + 1e-30;

    std::vector<Index> starts{std::ssize(readings)};
    for (const Equations& equations : surveyed)
      starts.push_back(starts.back() + equations.sums.size());
    readings.resize(starts.back());
    signals_.assign(sides_ * scale_.count(), 0);
    constexpr Index kPerTask = 128;
    for (int round = 0; round < kSurveyRounds; ++round) {
      job_.context.for_each(divide_up(std::ssize(surveyed), kPerTask), [&](Index task) {
        Workspace own;
        for (Index n = task * kPerTask; n < std::min((task + 1) * kPerTask, std::ssize(surveyed));
             ++n) {
          const auto& unbiased = solve(surveyed[n], own);
          for (Index i = 0; i < std::ssize(unbiased); ++i)
            readings[starts[n] + i] = {surveyed[n].rings[i], std::norm(unbiased[i].value),
                                       unbiased[i].noise};
        }
      });
      signals_ = signal_by_ring(readings, signals_, scale_);
    }
  }

  // It leaves the phase undamped, and gives each of its frequencies a power over its noise and a
  // gain.
  Kept apply(Image<float>& ratios, Image<float>& gains) {
    const double doubt = kTransferDoubt + kDoubtForUnexplained * job_.unexplained;
    Kept all = Kept::Zero(2, scale_.count());
    job_.context.fold_in_order(
        families_.columns(),
        [&](Index column) {
          Kept kept = Kept::Zero(2, scale_.count());
          Workspace own;
          for_each_system(
              column, [](Index) { return true; },
              [&](const Equations& equations, std::span<const Family::Member> members) {
                const auto& unbiased = solve(equations, own);
                const Index count = std::ssize(members);
                for (Index i = 0; i < std::ssize(unbiased); ++i) {
                  const double strength = std::norm(equations.transfer.responses(i, i));
                  const double trust = strength / (strength + square(doubt));
                  const double gain = own.signals[i] / (own.signals[i] + unbiased[i].noise);
                  own.solved.push_back({i / count, members[i % count],
                                        trust * (i < count ? 1 : gain) * unbiased[i].value});
                  if (i >= count) continue;
                  for (const Index place : {members[i].place, members[i].mirror}) {
                    ratios.values[place] = static_cast<float>(
                        std::min(1e20, std::norm(unbiased[i].value) / unbiased[i].noise));
                    gains.values[place] = static_cast<float>(gain);
                  }
                  kept.col(equations.rings[i]) += own.signals[i] * Eigen::Array2d(1, trust * gain);
                }
              });
          // Only now, because a family that is its own mirror reads both places.
          for (const auto& [side, member, value] : own.solved) {
            spectra_.at(side)->values[member.place] = value;
            spectra_.at(side)->values[member.mirror] =
                side == 0 ? -std::conj(value) : std::conj(value);
          }
          return kept;
        },
        [&](Index, const Kept& kept) { all += kept; });
    return all;
  }

  // The widest run of rings that begins and ends with a quantitative one, and is so as a whole.
  [[nodiscard]] std::optional<std::array<double, 2>> band_of(const Kept& kept) const {
    const auto passes = [&](Index first, Index last) {
      const Eigen::Array2d sums = kept.middleCols(first, last - first + 1).rowwise().sum();
      return sums[0] > 0 && sums[1] >= kQuantitative * sums[0];
    };
    std::optional<std::array<double, 2>> widest;
    for (Index first = 0; first < kept.cols(); ++first) {
      for (Index last = first; last < kept.cols() && passes(first, first); ++last) {
        const std::array band{scale_.inner_radius(std::max<Index>(first, 1)),
                              scale_.inner_radius(last + 1)};
        if (passes(last, last) && passes(first, last) &&
            (!widest || band[1] - band[0] > (*widest)[1] - (*widest)[0]))
          widest = band;
      }
    }
    return widest;
  }

 private:
  struct Solved {
    Index side;
    Family::Member member;
    Complex value;
  };
  struct Workspace {
    Solver solver;
    std::vector<double> signals;
    std::vector<Solved> solved;
  };

  // The transfer of a surveyed frequency that has no aliases.
  struct Known {
    Index row;
    Complex product;
    Complex response;
  };

  struct Survey {
    std::vector<Reading> of_noise;
    std::vector<Reading> lone;  // frequencies with no aliases, solved for a noise of 1
    std::vector<Equations> joint;
  };

  [[nodiscard]] Survey take_survey(const Image<float>& noise) {
    const double frequencies = job_.aliases() * static_cast<double>(job_.geometry.scan.size()) / 2;
    const double thinning = std::max(1.0, frequencies / kSurveyedFrequencies);
    const auto column_step = static_cast<Index>(std::sqrt(thinning));
    const Index row_step = static_cast<Index>(thinning) / column_step;
    const Index core = std::lround(kSurveyedCore / std::sqrt(std::max(1.0, job_.aliases() / 8)));
    Survey all;
    job_.context.fold_in_order(
        families_.columns(),
        [&](Index column) {
          Survey part;
          Solver solver;
          std::vector<Known> known;
          const auto wanted = [&](Index row) {
            return ((row + column / column_step) % row_step == 0 && column % column_step == 0) ||
                   std::max(std::abs(row), column) <= core;
          };
          for_each_system(
              column, wanted,
              [&](const Equations& equations, std::span<const Family::Member> members) {
                for (Index i = 0; i < std::ssize(members); ++i) {
                  const double transfer = equations.transfer.products(i, i).real();
                  if (transfer > kFaintestTransfer)
                    part.of_noise.push_back(
                        {equations.rings[i], noise.values[members[i].place], transfer});
                }
                if (equations.sums.size() > 1) return part.joint.push_back(equations);
                const auto [value, error] = solver.solve(equations, std::array{0.0}, 1)[0];
                part.lone.push_back({equations.rings[0], std::norm(value), error});
              },
              &known);
          known_[column] = std::move(known);
          return part;
        },
        [&](Index, Survey part) {
          std::ranges::copy(part.of_noise, std::back_inserter(all.of_noise));
          std::ranges::copy(part.lone, std::back_inserter(all.lone));
          std::ranges::move(part.joint, std::back_inserter(all.joint));
        });
    return all;
  }

  // Calls use(equations, members) for the wanted rows' families, or for each of their members.
  template <typename Wanted, typename Use>
  void for_each_system(Index column, const Wanted& wanted, const Use& use,
                       std::vector<Known>* remembered = nullptr) const {
    std::size_t next = 0;
    Family family;
    Equations equations;
    const auto [first, last] = families_.rows(column);
    for (Index row = first; row <= last; ++row) {
      if (!wanted(row)) continue;
      families_.find({row, column}, family);
      const Index count = joint_ ? family.size() : 1;
      for (Index from = 0; from < family.size(); from += count) {
        const auto frequencies = std::span(family.frequencies).subspan(from, count);
        const auto members = std::span(family.members).subspan(from, count);
        if (const auto& known = known_[column];
            family.size() == 1 && next < known.size() && known[next].row == row) {
          equations.transfer.products.setConstant(1, 1, known[next].product);
          equations.transfer.responses.setConstant(1, 1, known[next++].response);
        } else if (joint_) {
          transfers_.find(family, equations.transfer);
        } else {
          transfers_.find_exactly(frequencies, equations.transfer);
        }
        if (remembered != nullptr && sides_ * family.size() == 1)
          remembered->push_back(
              {row, equations.transfer.products(0, 0), equations.transfer.responses(0, 0)});
        equations.sums.resize(sides_ * count);
        equations.rings.resize(sides_ * count);
        for (Index i = 0; i < sides_ * count; ++i) {
          equations.sums[i] = spectra_.at(i / count)->values[members[i % count].place];
          equations.rings[i] =
              scale_.ring_of(frequencies[i % count].norm()) + i / count * scale_.count();
          if (job_.is_summed_unevenly())
            equations.transfer.responses.col(i) *= job_.of_summing(members[i % count].bins);
        }
        use(equations, members);
      }
    }
  }

  // A frequency that stands far above its ring, as a Bragg peak does, is damped by its own power.
  const std::vector<Solver::Unbiased>& solve(const Equations& equations, Workspace& own) const {
    own.signals.clear();
    double noise = 0;
    for (const Index ring : equations.rings) {
      own.signals.push_back(signals_[ring]);
      noise += noises_[ring % scale_.count()] / static_cast<double>(equations.rings.size());
    }
    constexpr int kMostPeaks = 4;
    for (int peaks = 0;; ++peaks) {
      const auto& unbiased = own.solver.solve(equations, own.signals, noise);
      // The clearest comes first, since it may be all that its aliases show.
      Index clearest = -1;
      double highest = 0;
      for (Index i = 0; i < std::ssize(unbiased); ++i) {
        const auto& [value, error] = unbiased[i];
        const bool expected = job_.has_lattice && own.signals[i] > kLitRing * error;
        const double least =
            expected ? kPeak * error + 2 * own.signals[i] : kLonePeak * (error + own.signals[i]);
        const double ratio = std::norm(value) / (error + own.signals[i]);
        if (std::norm(value) > least && ratio > highest)
          std::tie(clearest, highest) = std::pair(i, ratio);
      }
      if (clearest < 0 || peaks == kMostPeaks) return unbiased;
      own.signals[clearest] = std::norm(unbiased[clearest].value) - unbiased[clearest].noise;
    }
  }

  const Imaging& job_;
  std::array<FineSpectrum*, 2> spectra_;
  Index sides_;
  Families families_;
  FamilyTransfers transfers_;
  RingScale scale_;
  bool joint_;
  std::vector<std::vector<Known>> known_;  // by column, in order of rows
  std::vector<double> noises_;
  std::vector<double> signals_;
};

// A lattice's peak spreads over the bins around it, which all pass if together they stand out.
void damp(const Imaging& job, const Image<float>& ratios, const Image<float>& gains,
          FineSpectrum& phase) {
  const auto [rows, columns] = phase.shape;
  job.context.for_each(rows, [&, rows = rows, columns = columns](Index row) {
    const float* above = &ratios(wrap(row - 1, rows), 0);
    const float* below = &ratios(wrap(row + 1, rows), 0);
    const auto in_column = [&](Index column) {
      return above[column] + ratios(row, column) + below[column];
    };
    for (Index column = 0; column < columns; ++column) {
      double gain = gains(row, column);
      if (job.has_lattice && gain > kLitRing / (1 + kLitRing)) {
        const double around = in_column(column == 0 ? columns - 1 : column - 1) +
                              in_column(column) + in_column(column + 1 == columns ? 0 : column + 1);
        if (around > kPeakInNineBins) gain = std::max(gain, 1 - square(9 / around) * (9 / around));
      }
      phase(row, column) *= gain;
    }
  });
}

}  // namespace

std::optional<std::array<double, 2>> solve_by_signal(const Imaging& job, Image<float> noise,
                                                     FineSpectrum& phase,
                                                     FineSpectrum& absorption) {
  WienerFilter filter(job, phase, absorption);
  filter.survey(noise);
  Image<float> ratios = std::move(noise);
  std::ranges::fill(ratios.values, 0.0F);
  Image<float> gains(ratios.shape);
  const Kept kept = filter.apply(ratios, gains);
  damp(job, ratios, gains, phase);
  return filter.band_of(kept);
}

}  // namespace assay::ssb
