#include "assay/ptycho/ptycho.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numbers>
#include <random>

#include "assay/jobs/joint.h"
#include "assay/simulate/simulate.h"
#include "core/draws.h"
#include "ptycho/checks.h"
#include "ptycho/reshape.h"

namespace assay::ptycho {
namespace {

std::shared_ptr<const stem::KnownScan> tiny_scan(Execution execution) {
  simulate::Options options;
  options.aberrations = {{"C10_nm", -3}};
  options.electrons = 20000;
  options.scan_shape = {8, 9};
  options.scan_step_A = 0.4;
  options.detector_shape = {22, 26};
  options.disk_radius_px = 6;
  options.descan_px = {1.5, -1};
  options.ellipticity = 0.08;
  const std::shared_ptr<const Frames> frames = std::make_shared<simulate::Simulation>(options);
  stem::KnownScan scan = *ssb::SSB(frames, {.semiangle_mrad = 25}).scan();
  scan.settings.execution = std::move(execution);
  return std::make_shared<stem::KnownScan>(std::move(scan));
}

// An estimate in which every part of the model is in use.
class PtychoGradient : public ::testing::TestWithParam<Index> {
 protected:
  PtychoGradient() {
    estimate.rotation = 0.7;
    estimate.transposed = true;
    for (double& number : estimate.numbers) number = draw(0.03);
    estimate.numbers[0] = -2;
    estimate.numbers[kThickness] = 3;
    estimate.numbers[kBlur] = 0.3;
    reslice(3, estimate);
    add_layers(1, 0, estimate);
    estimate.line_shifts.assign(8, {0.02, -0.03});
    estimate.shifts.assign(72, {0.01, 0.04});
    estimate.side = 32;
    regrid(context, setup, setup.raster.area(Raster::Part::whole), 32 * GetParam(), GetParam(), 1,
           estimate);
    add_modes(fitter.model(estimate).pupil(), 3, estimate);
    estimate.background = Image<float>(setup.detector.mean.shape, 0.5);
    for (Image<float>* plane : planes(estimate.specimen)) {
      for (float& value : plane->values) value = static_cast<float>(draw(0.1));
    }
    found = fitter.evaluate(estimate, kVisited, {true, true});
    slopes = fitter.slopes();
  }

  static std::vector<Image<float>*> planes(Specimen& specimen) {
    std::vector<Image<float>*> all{&specimen.phase, &specimen.log_amplitude};
    for (Image<float>& layer : specimen.layers) all.push_back(&layer);
    return all;
  }

  double draw(double size) { return draws::Normal(0.0, size)(random); }

  void expect_slope(double expected, double step,
                    const std::function<void(Estimate&, double)>& change) {
    const auto loss = [&](double by) {
      Estimate changed = estimate;
      change(changed, by);
      const std::vector<double>& losses = fitter.evaluate(changed, kVisited, {}).losses;
      return losses[0] + losses[1];
    };
    EXPECT_NEAR((loss(step) - loss(-step)) / (2 * step), expected, 1e-3 * std::abs(expected));
    EXPECT_NE(expected, 0);
  }

  static constexpr std::array<Index, 2> kVisited{11, 52};
  std::mt19937 random{1};
  std::shared_ptr<const stem::KnownScan> scan = tiny_scan({.device = Device::reference});
  Context context{Execution{}};
  ptycho::Setup setup{*scan, Detector(*scan, 10), Raster(*scan)};
  Fitter fitter{setup, context, [] {}};
  Estimate estimate;
  Evaluation found;
  Slopes slopes;
};

TEST_P(PtychoGradient, OfEveryNumberMatchesFiniteDifferences) {
  for (int i = 0; i < kNumbers; ++i) {
    SCOPED_TRACE(i);
    expect_slope(slopes.numbers.at(i), 1e-6,
                 [i](Estimate& changed, double by) { changed.numbers.at(i) += by; });
  }
}

TEST_P(PtychoGradient, OfPositionsAndLinesMatchesFiniteDifferences) {
  for (const int axis : {0, 1}) {
    expect_slope(slopes.positions[0][axis], 1e-6,
                 [axis](Estimate& changed, double by) { changed.shifts[11][axis] += by; });
    expect_slope(slopes.positions[1][axis], 1e-6,
                 [axis](Estimate& changed, double by) { changed.line_shifts[5][axis] += by; });
  }
}

TEST_P(PtychoGradient, OfTheModesMatchesFiniteDifferences) {
  for (std::size_t mode = 0; mode < estimate.modes.size(); ++mode) {
    const std::size_t ray = estimate.modes[mode].size() / 3;
    const Complex direction(0.6, -0.8);
    expect_slope((std::conj(direction) * slopes.modes[mode][ray]).real(), 1e-5,
                 [&](Estimate& changed, double by) { changed.modes[mode][ray] += by * direction; });
  }
}

// These are kept as floats, so each moves along its own gradient, by a step that a float can hold.
TEST_P(PtychoGradient, OfTheSpecimenAndBackgroundMatchesFiniteDifferences) {
  const auto as_vector = [](Image<float>& image) {
    return Eigen::VectorXf::Map(image.values.data(), image.shape.size());
  };
  const std::vector<Image<float>*> by_plane = planes(found.by_specimen);
  for (std::size_t i = 0; i < by_plane.size(); ++i) {
    const auto slope = as_vector(*by_plane[i]);
    expect_slope(slope.norm(), 2e-3, [&](Estimate& changed, double by) {
      as_vector(*planes(changed.specimen)[i]) += static_cast<float>(by) * slope.normalized();
    });
  }
  const auto [top, left] = fitter.model(estimate).layout().first_pixel;
  expect_slope(found.by_background(9, 4), 1.0 / 256,
               [top = top, left = left](Estimate& changed, double by) {
                 changed.background(top + 9, left + 4) += static_cast<float>(by);
               });
}

INSTANTIATE_TEST_SUITE_P(Oversampling, PtychoGradient, ::testing::Values(1, 2));

TEST(Ptycho, EachPassFitsEveryPatternOnceButThoseHeldOut) {
  const Raster raster(*tiny_scan({}));
  const Area& area = raster.area(Raster::Part::whole);
  std::vector<Index> seen = area.held_out;
  for (Index batch = 0; batch < area.count_batches(); ++batch)
    std::ranges::copy(area.batch(3, batch), std::back_inserter(seen));
  EXPECT_THAT(seen, ::testing::UnorderedElementsAreArray(area.frames));
  EXPECT_NE(area.batch(3, 0), area.batch(4, 0));
}

TEST(Ptycho, ARunThatIsStoppedAnywhereResumesToTheSameBits) {
  struct Stop {};
  stem::Optics optics;
  optics.aberrations["C10_nm"] = -3;
  const Start start{{optics, stem::Optics{{}, 180}}, false, true};
  const Options options{.slices = 2, .modes = 2, .passes = 2};
  Reconstruction unbroken(tiny_scan({.threads = 1}), start, options);
  unbroken.run();
  const Result expected = unbroken.result();

  int calls = 0;
  const auto scan = tiny_scan({.progress = [&](std::string_view, double) {
    if (++calls % 23 == 0) throw Stop{};
  }});
  Result result = Reconstruction(scan, start, options).result();
  int stops = 0;
  while (!result.finished) {
    Reconstruction resumed(scan, Result::from_record(result.record()), options);
    try {
      resumed.run();
    } catch (const Stop&) {
      ++stops;
    }
    result = resumed.result();
  }
  EXPECT_GT(stops, 5);
  EXPECT_EQ(result.state, expected.state);
  EXPECT_EQ(result.phase.values, expected.phase.values);

  result.state[result.state.size() / 2] ^= 1;
  EXPECT_THROW(Reconstruction(scan, result, options), InputError);
}

TEST(Ptycho, RingsFindWhatTwoImagesShareAndNoMore) {
  std::mt19937 random(2);
  const auto image = [&](float strength) {
    Image<float> noisy({96, 120});
    for (Index i = 0; i < noisy.shape.size(); ++i)
      noisy.values[i] =
          draws::Normal<float>()(random) +
          strength * std::cos(0.6F * std::numbers::pi_v<float> * static_cast<float>(i % 120));
    return noisy;
  };
  EXPECT_NEAR(correlate_rings(image(1), image(1), 0.2).resolution_A.value_or(0), 0.2 / 0.3, 0.05);
  for (int draw = 0; draw < 20; ++draw)
    EXPECT_FALSE(correlate_rings(image(0), image(0), 0.2).resolution_A);
}

}  // namespace
}  // namespace assay::ptycho
