#include <fmt/core.h>

#include "assay/simulate/simulate.h"
#include "cases/cases.h"
#include "cases/side.h"
#include "core/numbers.h"
#include "ssb/cases/scene.h"
#include "ssb/fit/tpe.h"
#include "ssb/image/methods.h"

namespace assay::cases {
namespace of_ssb {

using qualify::Demand;
using qualify::Run;

constexpr ssb::TableGrid kGrid{0.45, 11, 5};
constexpr Index kMostTables = 48;

template <typename Matrix>
auto values_of(const Matrix& matrix) {
  return std::span(matrix.data(), matrix.size());
}

void spectrum(SsbScene& scene, bool tuned, Run& run) {
  const Device device = !tuned                     ? Device::reference
                        : scene.context.uses_gpu() ? Device::cuda
                                                   : Device::cpu;
  const auto backend = ssb::make_backend(device, scene.context, scene.scan, scene.geometry);
  if (!run.gated()) return;
  const auto bins = std::span(scene.bins).last(std::min<std::size_t>(scene.bins.size(), 512));
  run.output("G", values_of(backend->gather(bins)));
}

void power(SsbScene& scene, bool tuned, Run& run) {
  const std::vector<Index> pixels = scene.geometry.all_pixels();
  Image<double> left = scene.backends.at(tuned)->residual_power(
      pixels, Eigen::VectorXd::Ones(std::ssize(pixels)).normalized());
  left(0, 0) = 0;
  run.output("power", left.values);
}

// Scaled to unit length, so that l2=0.5477 asks for a cosine above 0.85. Binning loses nothing at
// the middle cell, which is given as a share of the reference's peak.
void report_tables(SsbScene& scene, bool tuned, const ssb::Model& base, Run& run) {
  const Index count = std::min(kMostTables, std::ssize(scene.samples.list));
  const auto tables = scene.kernels.at(tuned)->tables(0, count, base, kGrid);
  if (!run.gated()) return;
  const auto exact = scene.kernels[0]->tables(0, count, base, kGrid);
  for (Index i = 1; i < 8; ++i) {
    const std::string name = fmt::format("{} at rotation {}", i, base.rotation);
    const Eigen::Map<const Eigen::VectorXf> table(tables[i].values.data(), kGrid.shape().size());
    run.output("table " + name, values_of(table.normalized().eval()));
    run.output("middle " + name,
               std::array{table[table.size() / 2] / std::ranges::max(exact[i].values)});
  }
}

void tables(SsbScene& scene, bool tuned, Run& run) {
  report_tables(scene, tuned, SsbScene::aberrated(), run);
  report_tables(scene, tuned, SsbScene::turned(), run);
}

void agreement(SsbScene& scene, bool tuned, Run& run) {
  for (const ssb::Model& model : {SsbScene::aberrated(), SsbScene::thick(), ssb::Model{}}) {
    const ssb::Agreement found = scene.kernels.at(tuned)->agreement(model);
    run.output(fmt::format("agreement at rotation {}, depth {}", model.rotation, model.depth),
               found.by_sample);
    run.output(fmt::format("gradient at rotation {}, depth {}", model.rotation, model.depth),
               values_of(found.gradient));
  }
}

void report_instrument(SsbScene& scene, bool tuned, const ssb::Model& model, int factors,
                       Run& run) {
  const ssb::InstrumentKernels& kernels = *scene.instruments.at(tuned).at(factors - 1);
  const ssb::Agreement found = kernels.agreement(model);
  const std::string name = fmt::format("with {} factors, spread {}", factors, model.spread);
  run.output("agreement " + name, found.by_sample);
  run.output("gradient " + name, values_of(found.gradient));
  if (run.gated()) run.output("fitted " + name, values_of(kernels.fitted(model)));
}

void instrument(SsbScene& scene, bool tuned, Run& run) {
  report_instrument(scene, tuned, SsbScene::imperfect(), 2, run);
}

void instruments(SsbScene& scene, bool tuned, Run& run) {
  for (const ssb::Model& model :
       {SsbScene::aberrated(), SsbScene::incoherent(), SsbScene::imperfect()}) {
    for (const int factors : {1, 2}) report_instrument(scene, tuned, model, factors, run);
  }
}

void transfers(SsbScene& scene, bool tuned, Run& run) {
  std::vector<ssb::Vector2> frequencies;
  for (const ssb::Sample& sample : scene.samples.list) frequencies.push_back(sample.frequency);
  for (const ssb::Model& model :
       {SsbScene::aberrated(), SsbScene::incoherent(), SsbScene::thick(), SsbScene::imperfect()}) {
    const auto kernels = scene.backends.at(tuned)->overlaps(model);
    for (const auto absorption : {ssb::Absorption::ignored, ssb::Absorption::fitted}) {
      for (const auto& [first, count] : {std::pair{0, 9}, {2, 1}, {6, 1}}) {
        const ssb::Transfer found =
            kernels->transfer(std::span(frequencies).subspan(first, count), absorption);
        const std::string name =
            fmt::format("of {} columns from {}, depth {}, spread {}", found.products.cols(), first,
                        model.depth, model.spread);
        run.output("products " + name, values_of(found.products));
        run.output("responses " + name, values_of(found.responses));
      }
    }
  }
}

void report_image(SsbScene& scene, bool tuned, const ssb::Model& model, int factor, Run& run,
                  ssb::Method method = ssb::Method::phase_of_mean) {
  // A scene is noise, of which the measured damping would leave nothing.
  ssb::ImageOptions options{method};
  if (method == ssb::Method::phase || method == ssb::Method::complex) options.damping = 0.3;
  const ssb::Picture picture = ssb::make_picture(
      {scene.context, *scene.backends.at(tuned), scene.geometry, model, factor, 1, options});
  if (run.gated() && std::ranges::max(picture.phase.values) < 2e-3)
    throw std::logic_error("The image is too faint for its gate to mean anything.");
  const std::string name =
      fmt::format("{} at {}x, C10 {:.0f} rad, depth {}, spread {}", name_of(method), factor,
                  model.coefficients[0], model.depth, model.spread);
  run.output(name, picture.phase.values);
  if (!picture.amplitude.values.empty())
    run.output("amplitude of " + name, picture.amplitude.values);
  if (picture.loss) run.output("loss of " + name, std::array{*picture.loss});
}

void images(SsbScene& scene, bool tuned, Run& run) {
  for (const ssb::Model& model :
       {SsbScene::aberrated(), SsbScene::thick(), ssb::Model{}, SsbScene::cancelling()}) {
    for (const int factor : {1, 2, 3, 4, 8}) report_image(scene, tuned, model, factor, run);
  }
}

void mean_phases(SsbScene& scene, bool tuned, Run& run) {
  for (const ssb::Model& model : {SsbScene::aberrated(), SsbScene::thick()}) {
    for (const int factor : {1, 2, 3, 4, 8}) {
      report_image(scene, tuned, model, factor, run, ssb::Method::mean_phase);
    }
  }
}

void other_methods(SsbScene& scene, bool tuned, Run& run) {
  for (const char* name : {"phase", "complex", "obf", "matched", "parallax", "icom", "wdd"}) {
    report_image(scene, tuned, SsbScene::aberrated(), 1, run, ssb::parse_method(name));
    report_image(scene, tuned, SsbScene::thick(), 3, run, ssb::parse_method(name));
  }
  ssb::Model reported = SsbScene::imperfect();
  reported.rim = 0;
  for (const auto method : {ssb::Method::phase, ssb::Method::complex}) {
    report_image(scene, tuned, SsbScene::incoherent(), 2, run, method);
    report_image(scene, tuned, reported, 2, run, method);
  }
}

void image(SsbScene& scene, bool tuned, Run& run) {
  report_image(scene, tuned, SsbScene::aberrated(), 1, run);
}

// Its size is the number of trials.
struct Search {
  Search(Index count, const Execution&) : trials(count) {}
  [[nodiscard]] Arrays inputs() const { return {{"trials", Array::of(std::array{trials})}}; }

  Index trials;
};

void proposals(Search& search, bool tuned, Run& run) {
  for (const int seed : {17, 42, 87}) {
    ssb::Tpe proposer(5, seed, tuned ? ssb::cpu::log_densities : ssb::reference::log_densities);
    std::vector<double> points;
    for (Index i = 0; i < search.trials; ++i) {
      const std::vector<double> point = proposer.propose();
      points.insert(points.end(), point.begin(), point.end());
      proposer.record(point, std::cos(9 * point[0]) - square(point[1] - point[2]) + point[3]);
    }
    run.output(fmt::format("points of seed {}", seed), points);
  }
}

std::vector<qualify::Plan> kernel_plans(const Bench<SsbScene>& bench, bool typical) {
  const auto sizes = [&](const auto& awkward) {
    return typical ? std::vector{SsbScene::kTypical} : std::vector(awkward.begin(), awkward.end());
  };
  const std::array few{SsbScene::kFewSamples, SsbScene::kOddSamples};
  std::vector plans{
      bench.plan("spectrum", sizes(SsbScene::kFaulty), "l2=3e-6", spectrum),
      bench.plan("power", sizes(SsbScene::kFaulty), "of_largest=1e-5", power),
      bench.plan("tables", sizes(few), "l2=0.5477", tables),
      bench.plan("agreement", sizes(few), "of_largest=2e-5", agreement),
      bench.plan("image", sizes(SsbScene::kCoarse), "atol=2e-5", typical ? image : images),
      bench.plan("instrument", sizes(few), "of_largest=2e-5", typical ? instrument : instruments)};
  plans[2].gates["middle *"] = qualify::parse_gate("atol=1e-4");
  for (const int i : {3, 5}) plans[i].gates["gradient *"] = qualify::parse_gate("l2=5e-5");
  return plans;
}

std::vector<qualify::Plan> parity(const Execution& execution) {
  const Bench<SsbScene> bench(execution);
  std::vector plans = kernel_plans(bench, false);
  const std::vector coarse(SsbScene::kCoarse.begin(), SsbScene::kCoarse.end());
  plans.push_back(bench.plan("mean phase", coarse, "atol=2e-5", mean_phases));
  plans.back().gates["loss *"] = qualify::parse_gate("rtol=1e-4");
  plans.push_back(bench.plan("other methods", coarse, "atol=2e-5", other_methods));
  plans.push_back(bench.plan("transfer", {SsbScene::kFewSamples, SsbScene::kOddSamples},
                             "of_largest=2e-5", transfers));
  if (execution.device == Device::cuda) return plans;
  plans.push_back(Bench<Search>(execution).plan("proposals", {120}, "bitwise", proposals));
  return plans;
}

// The flops below are counted from the cpu kernels' inner loops, with 5 n log2 n for an FFT.

double spectrum_values(const SsbScene& scene) {
  return static_cast<double>(scene.bins.size() * scene.scan.pixels.size());
}

// How many of the pixels have none, one and both of their sidebands open at q.
std::array<double, 3> count_open(const SsbScene& scene, const ssb::Vector2& q) {
  std::array<double, 3> counts{};
  for (const ssb::Vector2& k : scene.geometry.pixels.positions)
    ++counts.at(int{(k - q).squaredNorm() < 1} + int{(k + q).squaredNorm() < 1});
  return counts;
}

Demand sample_demand(const SsbScene& scene, Index count, double per_pixel, double per_sideband) {
  Demand demand;
  for (const ssb::Sample& sample : std::span(scene.samples.list).first(count)) {
    const auto [none, one, both] = count_open(scene, sample.frequency);
    demand.float32_flops += 2 * (per_pixel * (none + one + both) + per_sideband * (one + 2 * both));
  }
  return demand;
}

Demand spectrum_demand(const SsbScene& scene) {
  return {10 * spectrum_values(scene), 5 * std::log2(SsbScene::kTypical) * spectrum_values(scene)};
}

Demand power_demand(const SsbScene& scene) {
  return {8 * spectrum_values(scene), 8 * spectrum_values(scene)};
}

Demand tables_demand(const SsbScene& scene) {
  const auto cells = static_cast<double>(4 * kGrid.shape().size());
  Demand demand = sample_demand(scene, kMostTables, 28, 72);
  demand.float32_flops += 2 * kMostTables * 5 * cells * std::log2(cells) / 2;
  return demand;
}

Demand agreement_demand(const SsbScene& scene) {
  return sample_demand(scene, std::ssize(scene.samples.list), 34, 150);
}

// Each sideband is blurred along two axes, and so is the residual on its way back.
Demand instrument_demand(const SsbScene& scene) {
  return sample_demand(scene, std::ssize(scene.samples.list), 34 + 90, 150 + 40);
}

Demand image_demand(const SsbScene& scene) {
  Demand demand{8 * spectrum_values(scene)};
  for (const auto [row, column] : scene.bins) {
    const auto [none, one, both] =
        count_open(scene, scene.geometry.frequency(
                              ssb::point(signed_frequency(row, scene.counts.shape.rows), column)));
    demand.float32_flops += 53 * one + 112 * both;
  }
  return demand;
}

// A simulated crystal, small enough for the reference's search.
struct Crystal {
  Crystal(Index positions, Execution given) : execution(std::move(given)) {
    const auto side = static_cast<Index>(std::sqrt(positions));
    simulate::Options options;
    options.aberrations = {{"C10_nm", -5}, {"C12_nm", 1}};
    options.electrons = 20000;
    options.scan_shape = {side, side};
    options.rotation_deg = 133;
    options.detector_shape = {24, 24};
    counts = read_all<std::uint16_t>(simulate::Simulation(options, execution), options.scan_shape);
  }
  [[nodiscard]] Arrays inputs() const { return {{"counts", Array::of(counts.values)}}; }

  Execution execution;
  Scan<std::uint16_t> counts;
};

void whole_job(Crystal& crystal, bool tuned, Run& run) {
  ssb::Settings settings{
      .voltage_kV = 200, .semiangle_mrad = 25, .scan_step_A = 0.25, .execution = crystal.execution};
  settings.execution.device = tuned ? tuned_device(crystal.execution) : Device::reference;
  std::optional<ssb::SSB> engine;
  ssb::Fit fit;
  ssb::Result result;
  run.time("preparation", [&] { engine.emplace(*crystal.counts.frames(), settings); });
  run.time("fit", [&] { fit = engine->find_aberrations(); });
  run.time("image", [&] { result = engine->reconstruct(fit); });
  run.ran_on(result.backend);
  if (result.fallbacks > 0) run.fell_back("it read the scan twice");
  run.output("phase", result.phase.values);
}

std::vector<Benchmark> benchmarks(const Execution& execution) {
  const Bench<SsbScene> bench(execution);
  const std::array demands{spectrum_demand,  power_demand, tables_demand,
                           agreement_demand, image_demand, instrument_demand};
  std::vector<Benchmark> all;
  for (qualify::Plan& plan : kernel_plans(bench, true))
    all.push_back(bench.benchmark(std::move(plan), demands.at(all.size())));
  qualify::Plan job = Bench<Crystal>(execution).plan("whole job", {48 * 48}, "l2=0.01", whole_job);
  job.candidate.backend = job.candidate.name;
  all.push_back({std::move(job)});
  // The reference is slow, and far too slow to be mistaken for the tuned path.
  for (Benchmark& benchmark : all) benchmark.plan.pairs = qualify::kMinPairs;
  return all;
}

}  // namespace of_ssb

Part ssb_part() { return {"ssb", of_ssb::parity, of_ssb::benchmarks}; }

}  // namespace assay::cases
