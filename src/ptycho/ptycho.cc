#include "assay/ptycho/ptycho.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "core/numbers.h"
#include "core/reject.h"
#include "ptycho/checks.h"
#include "ptycho/fields.h"
#include "ptycho/render.h"

namespace assay::ptycho {
namespace {

using Clock = std::chrono::steady_clock;
using Stage = Course::Stage;

// In the order of Stage.
constexpr std::array kStageNames{"rivals", "patch", "patch", "passes"};

struct OutOfTime {};

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// The run reports for itself, between steps, where stopping leaves everything whole.
Execution without_progress(Execution execution) {
  execution.progress = {};
  return execution;
}

std::string word_duration(double seconds) {
  return seconds < 100    ? fmt::format("{:.0f} s", std::ceil(seconds))
         : seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60)
                          : fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace

struct Reconstruction::State {
  State(std::shared_ptr<const stem::KnownScan> known, Options given, Course begun)
      : scan(std::move(known)),
        options(std::move(given)),
        course(std::move(begun)),
        context(without_progress(scan->settings.execution)),
        setup{*scan, Detector(*scan, course.probe_width), Raster(*scan)},
        fitter(setup, context, [this] { poll(); }) {
    validate(options, scan->settings.execution);
    const double least = setup.detector.least_side(options.oversampling.value_or(1));
    if (options.window_px && *options.window_px < least)
      reject("A window of {} pixels cannot hold the disk, which needs {:.0f}.", *options.window_px,
             least);
  }

  static std::unique_ptr<State> begin(const std::shared_ptr<const stem::KnownScan>& scan,
                                      const Start& start, const Options& options) {
    if (start.rivals.empty()) reject("A reconstruction needs optics to start from.");
    auto state = std::make_unique<State>(
        scan, options, Course{.probe_width = widest_probe(*scan, start, options)});
    open_contest(state->shop(), start, state->course);
    return state;
  }

  Workshop shop() { return {fitter, options}; }

  [[nodiscard]] bool has_all_passes() const {
    if (course.stage != Stage::whole) return false;
    return options.passes ? course.stage_passes >= *options.passes
                          : course.converged() || course.stage_passes >= kMostAutomaticPasses;
  }

  // As Fitter::work counts it, if the model stays as it is.
  [[nodiscard]] double work_left(const Track& track) const {
    constexpr double kPatchPasses = 24;
    constexpr double kFinerThanContest = 3;
    constexpr int kUsualPasses = 3;  // before the first stall
    const auto frames = [&](Raster::Part part) {
      return static_cast<double>(setup.raster.area(part).frames.size());
    };
    const bool whole = course.stage == Stage::whole;
    const Index done = whole ? course.stage_passes : 0;
    const auto passes =
        static_cast<double>(options.passes ? *options.passes - done
                                           : std::max<Index>(kUsualPasses - done, 0) +
                                                 kStallsToConverge - (whole ? course.stalls : 0));
    double patterns = (std::max(passes, 1.0) - (whole ? fraction(track) : 0)) *
                      frames(track.part > Raster::Part::whole ? track.part : Raster::Part::whole);
    if (!whole)
      patterns +=
          (kPatchPasses - 1.5 * static_cast<double>(course.trial)) * frames(Raster::Part::patch);
    if (options.resolution)
      patterns += (kUsualPasses + kStallsToConverge) * frames(Raster::Part::whole) /
                  (course.halves.empty() ? 1 : 2);
    return patterns * work_of(track.estimate) *
           (course.stage == Stage::contest ? kFinerThanContest : 1);
  }

  [[nodiscard]] double fraction(const Track& track) const {
    return std::min(1.0, static_cast<double>(track.batch) /
                             static_cast<double>(fitter.area(track).count_batches()));
  }

  void poll() const {
    if (running == nullptr) return;
    const double elapsed = seconds_since(started);
    if (const Progress& progress = scan->settings.execution.progress) {
      std::string text = running->part > Raster::Part::whole ? "halves"
                         : course.stage == Stage::whole
                             ? fmt::format("pass {}", course.stage_passes + 1)
                             : kStageNames.at(static_cast<int>(course.stage));
      if (!course.misfits.empty() && !compares_only) {
        const double left = work_left(*running) * elapsed /
                            std::max(fitter.work() - work_before, work_of(running->estimate));
        text += fmt::format(", misfit {:.3g}, about {} left", course.misfits.back(),
                            word_duration(left));
      }
      progress(text, fraction(*running));
    }
    if (options.time_limit_s && elapsed > *options.time_limit_s && has_advanced) throw OutOfTime{};
  }

  // Brings a track to the end of its pass.
  void run_pass(Track& track, const char* stage) {
    const Context::Stage timed(context, stage, seconds);
    running = &track;
    Index others = 0;
    for (const Track& other : course.tracks) others += &other == &track ? 0 : bytes_of(other);
    fitter.hold_patterns(track, others);
    for (bool ended = false; !ended; has_advanced = true) ended = fitter.advance(track);
    running = nullptr;
  }

  void run_next_pass() {
    course.halves.clear();  // they are of the estimate as it was
    course.running_half.clear();
    run_pass(course.tracks[course.turn], kStageNames.at(static_cast<int>(course.stage)));
    plan_next_pass(shop(), course);
  }

  // Each starts from an empty specimen. They share the probe and the positions, which are held.
  void begin_half() {
    const Track& whole = course.tracks[0];
    Track half{.estimate = whole.estimate,
               .part = course.halves.empty() ? Raster::Part::even : Raster::Part::odd,
               .penalties = whole.penalties,
               .pace = {course.full_rate}};
    Specimen& specimen = half.estimate.specimen;
    specimen.phase = specimen.log_amplitude = Image<float>(specimen.phase.shape);
    std::ranges::fill(specimen.layers, specimen.phase);
    course.running_half.push_back(std::move(half));
    course.half_stalls = 0;
  }

  void reconstruct_halves() {
    while (course.halves.size() < 2) {
      if (course.running_half.empty()) begin_half();
      Track& half = course.running_half[0];
      for (; course.half_stalls < kStallsToConverge && half.passes < kMostAutomaticPasses;
           slow_down(shop(), half, course.half_stalls))
        run_pass(half, "halves");
      course.halves.push_back(std::move(half.estimate.specimen.phase));
      course.running_half.clear();
    }
  }

  std::shared_ptr<const stem::KnownScan> scan;
  Options options;
  Course course;
  Context context;
  Setup setup;
  Fitter fitter;
  std::map<std::string, double> seconds;
  Clock::time_point started = Clock::now();
  double work_before = 0;
  const Track* running = nullptr;
  bool has_advanced = false;  // every run gets somewhere, however short its time
  bool compares_only = false;
};

Verdict Reconstruction::compare(const std::shared_ptr<const stem::KnownScan>& scan,
                                const Start& start) {
  const auto state = State::begin(scan, start, {});
  state->compares_only = true;
  Course& course = state->course;
  for (bool over = false; !over;) {
    for (Track& track : course.tracks) state->run_pass(track, "rivals");
    over = judge_contest(state->shop(), course, true);
  }
  return {optics_of(state->shop(), course.leader().estimate), course.decided};
}

Reconstruction::Reconstruction(const std::shared_ptr<const stem::KnownScan>& scan,
                               const Start& start, const Options& options)
    : state_(State::begin(scan, start, options)) {}

Reconstruction::Reconstruction(const std::shared_ptr<const stem::KnownScan>& scan,
                               const Result& earlier, const Options& options) {
  if (earlier.mean_pattern.values != Image<float>(scan->findings.mean_pattern).values ||
      json_of(earlier.calibration) != json_of(scan->calibration)) {
    reject("The earlier result is of another scan or calibration, so it cannot be resumed.");
  }
  if (const std::string_view name = first_difference(earlier.options, options); !name.empty())
    reject("The earlier result was made with another '{}', so it cannot be resumed.", name);
  state_ = std::make_unique<State>(scan, options, decode(earlier.state));
  check_sizes(state_->fitter, state_->course);
  state_->seconds = earlier.seconds;
}

Reconstruction::Reconstruction(Reconstruction&&) noexcept = default;
Reconstruction& Reconstruction::operator=(Reconstruction&&) noexcept = default;
Reconstruction::~Reconstruction() = default;

void Reconstruction::run() try {
  State& state = *state_;
  state.started = Clock::now();
  state.has_advanced = false;
  state.work_before = state.fitter.work();
  while (!state.has_all_passes()) state.run_next_pass();
  if (state.options.resolution) state.reconstruct_halves();
} catch (const OutOfTime&) {
  return;
}

Result Reconstruction::result() {
  State& state = *state_;
  state.running = nullptr;
  const stem::KnownScan& scan = *state.scan;
  Course& course = state.course;
  const Track& track = course.leader();
  Result result;
  result.calibration = scan.calibration;
  result.source = scan.source;
  result.settings = scan.settings;
  result.settings.execution.progress = {};
  result.mean_pattern = Image<float>(scan.findings.mean_pattern);
  result.warnings = scan.warnings;
  result.options = state.options;
  result.backend = scan.settings.execution.device == Device::reference ? "reference" : "cpu";
  result.threads = state.context.threads();
  result.seconds = state.seconds;

  result.rotation_resolved = course.stage == Stage::contest ? course.decided : course.resolved;
  result.passes = course.stage == Stage::whole ? static_cast<int>(course.stage_passes) : 0;
  result.converged = course.converged();
  result.finished =
      state.has_all_passes() && (!state.options.resolution || course.halves.size() == 2);
  result.held_out = state.setup.raster.area(Raster::Part::whole).held_out;
  std::ranges::sort(result.held_out);
  result.misfits = course.misfits;
  result.trials = course.trials;
  result.rivals = course.rivals;
  const Estimate& estimate = track.estimate;
  result.chosen = {{"window_px", estimate.side},
                   {"oversampling", estimate.oversampling},
                   {"bin", state.setup.detector.bin},
                   {"step", course.full_rate},
                   {"roughness_penalty", track.penalties.roughness},
                   {"amplitude_penalty", track.penalties.amplitude},
                   {"depth_penalty", track.penalties.layers},
                   {"background", !estimate.background.values.empty()},
                   {"descan", estimate.follows_descan && scan.findings.descan.active()},
                   {"free_probe", !estimate.modes.empty()},
                   {"line_shifts", !estimate.line_shifts.empty()},
                   {"position_shifts", !estimate.shifts.empty()}};
  state.fitter.release();
  render(state.shop(), estimate, result);
  check_fit(state.shop(), course, result);
  state.fitter.release();
  if (state.options.resolution && course.halves.size() == 2) {
    const Picture picture(state.shop(), estimate);
    Rings rings = correlate_rings(picture.of(course.halves[0]), picture.of(course.halves[1]),
                                  result.pixel_size_A);
    result.resolution_A = rings.resolution_A;
    result.ring_correlation = std::move(rings.table);
  }
  result.state = encode(course);
  return result;
}

}  // namespace assay::ptycho
