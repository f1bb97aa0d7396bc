// Runs the CUDA backends, kernels included, on the host. It cannot show what only a GPU can: that
// the launches, the libraries' calls and the device's own arithmetic are right.

#include "assay/density/density.h"
#include "assay/msrm/bayesian.h"
#include "assay/ple/ple.h"
#include "assay/simulate/simulate.h"
#include "assay/ssb/ssb.h"
#include "cases/suite.h"
#include "gpu/queue.h"
#include "gpu_emulator.h"
#include "support.h"

namespace assay::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsNan;

class Emulated : public ::testing::Test {
 protected:
  GpuEmulator emulator;
  gpu::Queue queue;
  Execution on_gpu{Device::cuda};
};

class EmulatedPart : public Emulated,
                     public ::testing::WithParamInterface<std::tuple<std::string, bool>> {};

TEST_P(EmulatedPart, PassesEveryGate) {
  emulator.backwards = std::get<bool>(GetParam());
  cases::Suite suite;
  cases::check_parity({std::get<std::string>(GetParam())}, on_gpu, suite);
  ASSERT_FALSE(suite.entries.empty());
  EXPECT_GT(emulator.blocking_calls, std::ssize(suite.entries));  // they did go to the GPU
  for (const cases::Entry& entry : suite.entries)
    EXPECT_EQ(entry.record.verdict(), qualify::Verdict::passed) << entry.record.table();
}

INSTANTIATE_TEST_SUITE_P(Gpu, EmulatedPart,
                         ::testing::Combine(::testing::Values("density", "msrm", "ple", "ssb"),
                                            ::testing::Bool()),
                         [](const auto& test) {
                           return std::get<0>(test.param) +
                                  (std::get<1>(test.param) ? "Backwards" : "Forwards");
                         });

class EmulatedSsb : public Emulated {
 protected:
  [[nodiscard]] ssb::SSB open(const Execution& execution) const {
    return {*scan_.frames(),
            {.voltage_kV = 200, .semiangle_mrad = 25, .scan_step_A = 0.4, .execution = execution}};
  }

  static ssb::Optics truth() {
    ssb::Optics optics;
    optics.aberrations["C10_nm"] = -4;
    optics.rotation_deg = 247;
    return optics;
  }

 private:
  static Scan<std::uint16_t> simulate_scan() {
    simulate::Options options;
    options.aberrations = {{"C10_nm", -4}};
    options.rotation_deg = 247;
    options.electrons = 30000;
    options.scan_shape = {32, 35};
    options.scan_step_A = 0.4;
    options.detector_shape = {21, 20};
    options.disk_radius_px = 7;
    return read_all<std::uint16_t>(simulate::Simulation(options), options.scan_shape);
  }

  Scan<std::uint16_t> scan_ = simulate_scan();
};

TEST_F(EmulatedSsb, FindsTheOpticsThatTheCpuDoes) {
  const ssb::SSB engine = open(on_gpu);
  const ssb::Result result = engine.reconstruct(engine.find_aberrations(), 2);
  const ssb::Fit on_cpu = open({}).find_aberrations();
  EXPECT_EQ(result.backend, "cuda");
  EXPECT_EQ(result.fallbacks, 0);
  EXPECT_EQ(result.fit.trusted_order, on_cpu.trusted_order);
  EXPECT_LT(ssb::wavefront_error(result.fit.aberrations, on_cpu.aberrations, 200, 25), 5e-3);
  EXPECT_NEAR(result.fit.rotation_deg, 247, 1);
}

TEST_F(EmulatedSsb, EveryMethodGivesTheCpusImageAndCountsItsFallback) {
  const ssb::SSB engine = open(on_gpu);
  const ssb::SSB on_cpu = open({});
  using enum ssb::Method;
  for (const auto method :
       {phase_of_mean, mean_phase, parallax, icom, phase, complex, obf, matched, wdd}) {
    SCOPED_TRACE(name_of(method));
    const ssb::Result result = engine.reconstruct(truth(), 2, {method});
    EXPECT_LT(largest_difference(result.phase.values,
                                 on_cpu.reconstruct(truth(), 2, {method}).phase.values),
              2e-5);
    EXPECT_EQ(result.fallbacks, method == wdd ? 1 : 0);
  }
}

TEST_F(EmulatedSsb, NeitherASmallCardNorTheOrderOfThreadsChangesABit) {
  const auto image = [&] { return open(on_gpu).reconstruct(truth(), 2).phase.values; };
  const Index before = emulator.launches;
  const auto resident = image();
  const Index resident_launches = emulator.launches - before;
  emulator.backwards = true;
  EXPECT_EQ(image(), resident);

  emulator.capacity = 1'300'000;
  const Index so_far = emulator.launches;
  EXPECT_EQ(image(), resident);
  EXPECT_GT(emulator.launches - so_far, resident_launches);  // it did stream
  emulator.capacity = 100'000;
  EXPECT_THAT(image, refused_with("Not enough memory on the GPU"));
}

msrm::Data waves() {
  msrm::Data data;
  for (const int m : {0, 1}) {
    std::vector<double> times(20 + 3 * m);
    msrm::Matrix values({std::ssize(times), 5});
    for (Index n = 0; n < std::ssize(times); ++n) {
      times[n] = (1 - 0.1 * m) * static_cast<double>(n);
      for (int f = 0; f < 5; ++f)
        values(n, f) = std::sin(m + 0.7 * times[n] + 1.3 * f) + 0.2 * std::sin(n * n + 5 * f + m);
    }
    data.push_back(msrm::make_stream("a", "run", std::to_string(m), times, values));
  }
  return data;
}

TEST_F(Emulated, MsrmFitsAsOnTheCpu) {
  const msrm::Settings settings{.features = 2, .latent_dt = 1, .init = msrm::Init::spectral};
  const auto objective = [](const msrm::Model& model) {
    return model.restarts[0].objective_history.back();
  };
  const Index before = emulator.blocking_calls;
  const msrm::Model model = msrm::fit(settings, waves(), on_gpu);
  EXPECT_GT(emulator.blocking_calls, before);
  EXPECT_EQ(model.record.backend, "cuda");
  EXPECT_NEAR(objective(model), objective(msrm::fit(settings, waves())), 1e-9);

  namespace gp = msrm::bayesian;
  gp::Settings priors{.features = 2, .search = {.starts = 1}};
  priors.priors = {{gp::Prior::Family::uniform, 0, 1, 0.001, 5}, 1, 1, {}};
  const auto optimum = [&](const Execution& execution) {
    return gp::fit({priors, waves(), execution}, gp::Inference::map, execution).starts[0].objective;
  };
  EXPECT_NEAR(optimum(on_gpu), optimum({}), 1e-5);
}

TEST_F(Emulated, PleOnlyLaunchesAndOnlyOnTheCallersStream) {
  const auto rows = queue.upload(std::vector(2 * 2 * 8, 0.5F));
  const auto out = queue.allocate<float>(rows.size());
  const auto history = queue.zeros<float>(3 * 2 * 8);
  const auto workspace = queue.allocate<float>(2 * 2 * 2);
  const Tensor streams(rows.data(), {2, 2, 8});
  const Tensor flat(rows.data(), {2, 8});
  int stream = 0;
  on_gpu.gpu.stream = &stream;
  const Index before = emulator.blocking_calls;
  ple::step({.residual = streams,
             .gate = {streams, flat, flat, flat, flat, ple::Gains::direct},
             .conv = {{rows.data(), {2, 8, 2}}},
             .history = {history.data(), {1, 3, 2, 8}},
             .residual_out = {out.data(), {2, 2, 8}},
             .workspace = {workspace.data(), {2, 2, 2}}},
            on_gpu);
  EXPECT_EQ(emulator.blocking_calls, before);
  EXPECT_EQ(emulator.last_stream, &stream);
  EXPECT_THAT(queue.download(out), Each(::testing::Gt(0.5F)));
}

// The emulator would crash on a read or write past an array's end.
TEST_F(Emulated, PleSurvivesIndicesOutOfRange) {
  const auto table = queue.upload(std::vector<float>{1, 2, 3, 4});
  const auto far = queue.upload(std::vector<Index>{1'000'000});
  const auto out = queue.zeros<float>(4);
  ple::gather({{table.data(), {1, 4}}, {far.data(), {1, 1}}, {out.data(), {1, 4}}}, on_gpu);
  EXPECT_THAT(queue.download(out), Each(IsNan()));

  const auto block = queue.zeros<float>(4);
  ple::moe_combine({{table.data(), {1, 4}}, {far.data(), {1, 1}}, {table.data(), {1, 1}}},
                   {block.data(), {1, 4}}, on_gpu);
  EXPECT_THAT(queue.download(block), Each(IsNan()));

  const auto ids = queue.upload(std::vector<Index>{5});
  const auto context = queue.upload(std::vector<Index>{7, 8});
  ple::update_context({{ids.data(), {1}}, {.slots = {far.data(), {1}}}, {context.data(), {1, 2}}},
                      on_gpu);
  EXPECT_THAT(queue.download(context), ElementsAre(7, 8));
}

TEST_F(Emulated, TheHostsMemoryAndAnAbsentGpuAreRefused) {
  std::vector<float> host(8);
  const auto states = queue.allocate<float>(8);
  const Tensor steps(host.data(), {1, 1, 1, 2, 2, 2});
  const auto scan = [&] {
    density::scan({.a = steps, .c = steps, .states = {states.data(), steps.shape}}, on_gpu);
  };
  EXPECT_THAT(scan, refused_with("a must be in the memory of GPU 0"));
  on_gpu.gpu.index = 3;
  EXPECT_THAT(scan, refused_with("There is no GPU 3"));
}

TEST(Gpu, WithoutOneItsCasesAreNotRunAndNamingItIsAnError) {
  try {
    gpu::cuda_runtime();
    GTEST_SKIP() << "This machine has a GPU.";
  } catch (const gpu::Unavailable&) {
    cases::Suite suite;
    cases::check_parity({"msrm", "passes"}, {}, suite);
    EXPECT_EQ(suite.entries.back().record.verdict(), qualify::Verdict::not_run);
    EXPECT_FALSE(suite.failed());
    EXPECT_THAT([&] { cases::check_parity({"msrm"}, {Device::cuda}, suite); },
                refused_with("no CUDA backend"));
  }
}

TEST(Gpu, TheLibrariesHaveEveryFunctionThatIsCalled) {
  try {
    gpu::open_libraries();
  } catch (const gpu::Unavailable& error) {
    ASSERT_THAT(error.what(), ::testing::Not(::testing::HasSubstr(" has no ")));
    GTEST_SKIP() << error.what();
  }
}

}  // namespace
}  // namespace assay::testing
