#include "ssb/fit/broad.h"

#include <algorithm>
#include <cmath>

namespace assay::ssb {
namespace {

// The box's reach each way from its centre.
constexpr double kDefocus_nm = 30;
constexpr double kAstigmatism_nm = 20;
constexpr double kHigherOrders = 20;  // radians at the aperture's edge
constexpr double kTilt_mrad = 25;
constexpr double kDepth_nm = 29;
constexpr double kThinnest_nm = 2;

constexpr std::size_t kStarts = 8;

// The coefficients, and then the depth and tilt if they are fitted.
class Box {
 public:
  Box(const Constraints& constraints, const Model& centre)
      : constraints_(constraints), centre_(centre) {
    const Units& units = constraints.units();
    const double nm = units.radians_per_nm(1);
    Eigen::VectorXd reach = Eigen::VectorXd::Constant(kCoefficients + 3, kHigherOrders);
    reach.head<3>() << kDefocus_nm * nm, kAstigmatism_nm * nm, kAstigmatism_nm * nm;
    reach.tail<3>() << kDepth_nm * nm, Vector2::Constant(kTilt_mrad / units.semiangle_mrad());
    low_ = coordinates(centre) - reach;
    low_[kCoefficients] = std::max(low_[kCoefficients], kThinnest_nm * nm);
    width_ = 2 * reach;
  }

  [[nodiscard]] Index dimensions() const {
    return kCoefficients + (constraints_.options().tilt ? 3 : 0);
  }

  [[nodiscard]] std::vector<double> middle() const {
    const Eigen::VectorXd point =
        (coordinates(centre_) - low_).cwiseQuotient(width_).cwiseMax(0).cwiseMin(1);
    return {point.data(), point.data() + dimensions()};
  }

  // With the given values in place of the point's.
  [[nodiscard]] Model at(const std::vector<double>& point) const {
    const auto value = [&](Index i) { return low_[i] + width_[i] * point[i]; };
    Model model = centre_;
    for (Index i = 0; i < kCoefficients; ++i) model.coefficients[i] = value(i);
    if (dimensions() > kCoefficients) {
      model.depth = value(kCoefficients);
      model.tilt = {value(kCoefficients + 1), value(kCoefficients + 2)};
    }
    const Eigen::VectorXd free = constraints_.parameters(model, kHighestOrder);
    return constraints_.apply(free, model.transposed, kHighestOrder).model;
  }

 private:
  static Eigen::VectorXd coordinates(const Model& model) {
    Eigen::VectorXd all(kCoefficients + 3);
    all << model.coefficients, std::abs(model.depth), model.tilt;
    return all;
  }

  const Constraints& constraints_;
  Model centre_;
  Eigen::VectorXd low_;
  Eigen::VectorXd width_;
};

bool alike(const Model& a, const Model& b, const Units& units) {
  return wavefront_rms(a.coefficients - b.coefficients) < 0.25 &&
         (a.tilt - b.tilt).cwiseAbs().maxCoeff() * units.semiangle_mrad() < 0.5 &&
         std::abs(a.depth - b.depth) < units.radians_per_nm(1);
}

}  // namespace

std::vector<Solution> run_trials(const Context& context, const SampleKernels& kernels,
                                 const Constraints& constraints, const Model& centre,
                                 LogDensities* densities) {
  const SearchOptions& options = constraints.options();
  const Box box(constraints, centre);
  Tpe sampler(box.dimensions(), options.seed, densities);
  std::vector<Solution> trials;
  for (int i = 0; i < options.trials; ++i) {
    context.poll(static_cast<double>(i) / options.trials);
    const std::vector<double> point = i == 0 ? box.middle() : sampler.propose();
    const Model model = i == 0 ? centre : box.at(point);
    trials.push_back({model, kernels.agreement(model).total});
    sampler.record(point, trials.back().agreement);
  }
  return trials;
}

std::vector<Model> distinct_trials(std::vector<Solution> trials, const Units& units) {
  std::vector<Model> chosen{trials.front().model};
  std::ranges::stable_sort(trials, std::greater(), &Solution::agreement);
  for (const Solution& trial : trials) {
    const auto same = [&](const Model& other) { return alike(trial.model, other, units); };
    if (chosen.size() <= kStarts && std::ranges::none_of(chosen, same))
      chosen.push_back(trial.model);
  }
  return {chosen.begin() + 1, chosen.end()};
}

}  // namespace assay::ssb
