#include "ssb/fit/branch_losses.h"

#include <Eigen/Cholesky>

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "core/context.h"
#include "core/fft.h"
#include "core/numbers.h"
#include "ssb/fit/frequencies.h"
#include "ssb/image/methods.h"
#include "stem/clean/clean.h"

namespace assay::ssb {
namespace {

constexpr Index kMostFrequencies = 8192;  // with their aliases
constexpr Index kMostAliases = 48;
constexpr Index kFewestBins = 16;
constexpr Index kRimPixels = 64;
constexpr double kLeakingRim_px = 1.5;

// What the instrument could fake.
constexpr double kLeastAbsorption = 0.01;  // by second-order scattering, or uneven gain
constexpr double kDefocusError = 0.25;     // radians at the aperture's edge
constexpr double kRimLeak = 0.5;           // the share of the dark field that follows the rim
constexpr double kCutContrast = 3;         // of a part of the disk that is not seen, over the rim's
constexpr double kMixingPerSpill = 6;      // from simulated detector blur

// One bin's terms in the regression of an observation y on its prediction x from the phase.
struct SlopeTerms {
  std::complex<double> observed;  // conj(x) y
  double predicted = 0;           // conj(x) x
  double leak = 0;                // conj(x) times what a blurred rim would add to y
  double either_way = 0;          // the same, for a fault of unknown sign
};

struct BinTerms {
  SlopeTerms amplitude;
  SlopeTerms total;
  SlopeTerms dark_field;
};

// Stationary noise, however correlated in the image, is independent from bin to bin. So the error
// comes from each bin's own residual, enlarged by the bin's pull on the slope.
double slope_in_sigmas(const std::vector<BinTerms>& bins, SlopeTerms BinTerms::*line,
                       double least_slope) {
  SlopeTerms sum;
  for (const BinTerms& bin : bins) {
    sum.observed += (bin.*line).observed;
    sum.predicted += (bin.*line).predicted;
    sum.leak += (bin.*line).leak;
    sum.either_way += (bin.*line).either_way;
  }
  if (!(sum.predicted > 0)) return 0;
  const double slope = sum.observed.real() / sum.predicted;
  double variance = 0;
  for (const BinTerms& bin : bins) {
    const SlopeTerms& terms = bin.*line;
    variance += std::norm(terms.observed - slope * terms.predicted) /
                square(1 - terms.predicted / sum.predicted) / 2;
  }
  const double sign = std::copysign(1.0, slope);
  const double excess = (std::abs(slope) - least_slope) * sum.predicted -
                        std::max(0.0, sign * sum.leak) - std::abs(sum.either_way);
  return excess > 0 && variance > 0 ? sign * excess / std::sqrt(variance) : 0;
}

// The spectra of the relative changes in the whole pattern's sum, and in the dark field's share.
class DetectorSums {
 public:
  explicit DetectorSums(const CleanScan& scan) : packed_(scan.bright_field.shape) {
    const double count = static_cast<double>(packed_.shape.size());
    std::vector<bool> sound(packed_.values.size(), true);
    for (const Index frame : scan.bad_frames) sound[frame] = false;
    const auto mean = [&](const Image<double>& image) {
      double sum = 0;
      for (std::size_t i = 0; i < sound.size(); ++i) sum += sound[i] ? image.values[i] : 0;
      return sum / (count - static_cast<double>(scan.bad_frames.size()));
    };
    const double bright = mean(scan.bright_field);
    const double dark = mean(scan.dark_field);
    constexpr double kRounding = 1e-6;
    has_dark_field_ = dark > kRounding * bright;
    for (Index i = 0; i < packed_.shape.size(); ++i) {
      if (!sound[i]) continue;
      const double inside = scan.bright_field.values[i];
      const double outside = scan.dark_field.values[i];
      packed_.values[i] = std::complex((inside + outside) / (bright + dark) - 1,
                                       has_dark_field_ ? outside / dark - inside / bright : 0) *
                          scan.taper_at(i / packed_.shape.columns, i % packed_.shape.columns) /
                          count;
    }
    Fft<double>::plane(packed_.shape, packed_.shape.columns,
                       FftSign::forward)(packed_.values.data());
  }

  [[nodiscard]] bool has_dark_field() const { return has_dark_field_; }
  [[nodiscard]] std::complex<double> total(Bin bin) const {
    return (packed_(bin.row, bin.column) + mirrored(bin)) / 2.0;
  }
  [[nodiscard]] std::complex<double> dark_field(Bin bin) const {
    return (packed_(bin.row, bin.column) - mirrored(bin)) * std::complex(0.0, -0.5);
  }

 private:
  [[nodiscard]] std::complex<double> mirrored(Bin bin) const {
    return std::conj(
        packed_(wrap(-bin.row, packed_.shape.rows), wrap(-bin.column, packed_.shape.columns)));
  }

  FineSpectrum packed_;
  bool has_dark_field_ = false;
};

// A bin of the scan's spectrum or of the fine one, and the power of the signal expected there.
struct RankedBin {
  Bin bin;
  double strength;
};

void keep_strongest(std::vector<RankedBin>& bins, Index count) {
  const auto end = bins.begin() + std::min(count, std::ssize(bins));
  const auto stronger = [](const RankedBin& a, const RankedBin& b) {
    return std::tie(a.strength, a.bin) > std::tie(b.strength, b.bin);
  };
  std::ranges::nth_element(bins, end, stronger);
  bins.erase(end, bins.end());
  std::ranges::sort(bins, {}, &RankedBin::bin);
}

double credence_at(const PhaseSignal& signal, Bin fine) {
  return signal.rings()[signal.ring_of(fine.row, fine.column)].credence(
      std::norm(signal.sum()(fine.row, fine.column)));
}

// Calls use(alias) for each frequency with any signal that folds onto `bin`.
template <typename Use>
void for_each_alias(const PhaseSignal& signal, Shape scan, Bin bin, const Use& use) {
  const FineSpectrum& sum = signal.sum();
  for (Index row = bin.row; row < sum.shape.rows; row += scan.rows) {
    for (Index column = bin.column; column < sum.shape.columns; column += scan.columns) {
      const double strength =
          square(credence_at(signal, {row, column})) * std::norm(sum(row, column));
      if (strength > 0) use(RankedBin{{row, column}, strength});
    }
  }
}

// The choice rests on the phase alone, whose noise is independent of the losses'. The axes are left
// out, because scan noise and the image's edges gather there.
std::vector<RankedBin> choose_bins(const Geometry& geometry, const PhaseSignal& signal) {
  std::vector<RankedBin> bins;
  for (const Frequency& frequency : half_plane(geometry, kPassband)) {
    if (frequency.prod() == 0) continue;
    RankedBin ranked{locate(frequency, geometry.scan).bin, 0};
    for_each_alias(signal, geometry.scan, ranked.bin,
                   [&](const RankedBin& alias) { ranked.strength += alias.strength; });
    if (ranked.strength > 0) bins.push_back(ranked);
  }
  keep_strongest(bins, kMostFrequencies / std::min(square(signal.factor()), kMostAliases));
  return bins;
}

Pixels rim_of(const Pixels& all) {
  std::vector<Vector2> rim;
  for (const Vector2& k : all.positions) {
    if (k.norm() > 1 - kLeakingRim_px * all.aperture.width) rim.push_back(k);
  }
  Pixels some{{}, all.aperture};
  const Index count = std::min(kRimPixels, std::ssize(rim));
  for (Index i = 0; i < count; ++i) some.positions.push_back(rim[i * std::ssize(rim) / count]);
  return some;
}

// Phase and amplitude are told apart at the edges of the sidebands. Wide pixels and blur soften
// those, and mix the two. Blur shows in the share of the beam that is spilt just outside the disk.
double rim_mixing(const CleanScan& scan) {
  constexpr double kFirst_px = 0.75;
  constexpr double kLast_px = 3;
  double all = 0;
  double spilt = 0;
  for (Index row = 0; row < scan.mean_pattern.shape.rows; ++row) {
    for (Index column = 0; column < scan.mean_pattern.shape.columns; ++column) {
      const double beyond = scan.illuminated.offset(row, column).norm() - scan.illuminated.radius;
      if (beyond < kLast_px) all += scan.mean_pattern(row, column);
      if (beyond > kFirst_px && beyond < kLast_px) spilt += scan.mean_pattern(row, column);
    }
  }
  return 1 / scan.illuminated.radius + kMixingPerSpill * std::max(0.0, spilt / all);
}

// Predicts each loss from the phase, one bin at a time.
class LossModel {
 public:
  LossModel(const PreparedScan& prepared, const Model& model, const PhaseSignal& signal)
      : signal_(signal),
        scan_(prepared.geometry.scan),
        absorption_(prepared.backend.corrected_sum(model, signal.factor(), signal.pixels(),
                                                   Weight::absorption)),
        sums_(prepared.scan),
        mixing_(rim_mixing(prepared.scan)),
        rim_pixels_(rim_of(prepared.geometry.pixels)) {
    const Pixels& all = prepared.geometry.pixels;
    unseen_ = std::max(
        0.0, 1 - static_cast<double>(all.positions.size()) * square(all.aperture.width) / kPi);
    if (!rim_pixels_.positions.empty()) rim_ = overlaps_on(prepared, model, rim_pixels_);
  }

  [[nodiscard]] BinTerms terms(Bin bin) const;

 private:
  [[nodiscard]] std::complex<double> rim_contrast(const Vector2& q) const {
    if (!rim_) return 0;
    const Eigen::MatrixXcd products =
        rim_->transfer(std::array{q, Vector2(0, 0)}, Absorption::fitted).products;
    const double flat = products(3, 3).real();
    return flat > 0 ? 2.0 * products(3, 0) / flat : 0;
  }

  const PhaseSignal& signal_;
  Shape scan_;
  FineSpectrum absorption_;
  DetectorSums sums_;
  double mixing_;
  double unseen_ = 0;  // the share of the disk that is masked, or off the detector
  Pixels rim_pixels_;
  std::unique_ptr<OverlapKernels> rim_;
};

BinTerms LossModel::terms(Bin bin) const {
  constexpr double kRidge = 1e-4;
  constexpr double kLeastDamping = 0.01;
  std::vector<RankedBin> aliases;
  for_each_alias(signal_, scan_, bin, [&](const RankedBin& alias) { aliases.push_back(alias); });
  keep_strongest(aliases, kMostAliases);
  const Index count = std::ssize(aliases);
  std::vector<Vector2> frequencies;
  Eigen::VectorXcd phase_sums(count);
  Eigen::VectorXcd amplitude_sums(count);
  for (Index i = 0; i < count; ++i) {
    const auto [row, column] = aliases[i].bin;
    frequencies.push_back(signal_.frequency(row, column));
    phase_sums[i] = signal_.sum()(row, column);
    amplitude_sums[i] = absorption_(row, column);
  }
  // At q = 0, T1 + T2 is twice the empty disk, so its products are plain sums over the pixels.
  frequencies.emplace_back(0, 0);
  const Eigen::MatrixXcd products = signal_.products(frequencies);
  const Index amplitudes = count + 1;
  const Index flat = amplitudes + count;
  const Eigen::MatrixXcd cross = products.block(0, amplitudes, count, count);
  const std::complex<double> total = sums_.total(bin);

  // Flicker would otherwise be on both sides of the regression.
  phase_sums -= products.col(flat).head(count) * (total / 2.0);
  Eigen::MatrixXcd normal = products.topLeftCorner(count, count);
  normal.diagonal().array() += kRidge;
  const Eigen::LDLT<Eigen::MatrixXcd> undamped(normal);
  for (Index i = 0; i < count; ++i) {
    normal(i, i) = normal(i, i) / credence_at(signal_, aliases[i].bin) + kLeastDamping;
  }
  const Eigen::VectorXcd i_phase = Eigen::LDLT<Eigen::MatrixXcd>(normal).solve(phase_sums);
  const Eigen::VectorXcd phase = i_phase * std::complex(0.0, -1.0);

  // Only what no phase at all could explain counts as amplitude. Damping here would leave some in.
  const Eigen::VectorXcd crossed = cross.lazyProduct(phase);
  const Eigen::VectorXcd mimic = undamped.solve(crossed);
  const Eigen::VectorXcd response =
      products.block(amplitudes, amplitudes, count, count).lazyProduct(phase);
  BinTerms terms;
  terms.amplitude = {.observed = mimic.dot(phase_sums) - phase.dot(amplitude_sums),
                     .predicted = (phase.dot(response) - mimic.dot(crossed)).real(),
                     .leak = -mixing_ * crossed.dot(i_phase).real()};

  std::complex<double> blurred;  // the phase as an incoherent image would show it
  std::complex<double> at_rim;
  for (Index i = 0; i < count; ++i) {
    blurred += products(flat, amplitudes + i) / 4.0 * phase[i];
    at_rim += rim_contrast(frequencies[i]) * i_phase[i];
    // Where the sidebands overlap, a wrong defocus turns phase into amplitude.
    const double shared = (products(amplitudes + i, amplitudes + i) - products(i, i)).real() / 2;
    terms.amplitude.either_way +=
        kDefocusError * frequencies[i].squaredNorm() * shared * std::norm(phase[i]);
  }
  const double rim = (std::conj(blurred) * at_rim).real();
  terms.total = {.observed = -std::conj(blurred) * total,
                 .predicted = 2 * std::norm(blurred),
                 .either_way = kCutContrast * unseen_ * rim};
  if (sums_.has_dark_field()) {
    terms.dark_field = {.observed = std::conj(blurred) * sums_.dark_field(bin),
                        .predicted = std::norm(blurred),
                        .leak = kRimLeak * rim};
  }
  return terms;
}

}  // namespace

LossEvidence weigh_losses(const PreparedScan& prepared, const Model& model,
                          const PhaseSignal& signal) {
  constexpr double kLeastDarkSlope = 0.1;  // for each radian; the rim leaks even in focus
  const std::vector<RankedBin> bins = choose_bins(prepared.geometry, signal);
  if (std::ssize(bins) < kFewestBins) return {};
  const LossModel losses(prepared, model, signal);
  std::vector<BinTerms> terms(bins.size());
  prepared.context.for_each(std::ssize(bins),
                            [&](Index i) { terms[i] = losses.terms(bins[i].bin); });
  return {.amplitude = slope_in_sigmas(terms, &BinTerms::amplitude, kLeastAbsorption),
          .total = slope_in_sigmas(terms, &BinTerms::total, kLeastAbsorption),
          .dark_field = slope_in_sigmas(terms, &BinTerms::dark_field, kLeastDarkSlope)};
}

}  // namespace assay::ssb
