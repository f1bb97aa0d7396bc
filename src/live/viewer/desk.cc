#include "live/viewer/desk.h"

#include "assay/jobs/joint.h"
#include "assay/jobs/ptycho.h"
#include "core/reject.h"
#include "io/outputs/outputs.h"
#include "jobs/scan_job.h"
#include "live/find.h"
#include "stem/optics/model.h"

namespace assay::live {
namespace {

namespace fs = std::filesystem;

// Binning must leave the disk ten pixels of radius, and a sideband's phase nearly even over each.
Index choose_rough_bin(const ssb::Result& result) {
  const stem::Calibration& known = result.calibration;
  const double edge_phase = stem::Units(known.voltage_kV, known.semiangle_mrad)
                                .to_model(result.fit)
                                .coefficients.head<3>()
                                .norm();
  return static_cast<Index>(known.disk_radius_px / std::max(9.9, edge_phase / 0.75));
}

ssb::Settings with_calibration(ssb::Settings settings, const stem::Calibration& known) {
  settings.voltage_kV = known.voltage_kV;
  settings.semiangle_mrad = known.semiangle_mrad;
  settings.scan_step_A.reset();
  settings.scan_matrix_A = known.scan_matrix_A;
  return settings;
}

}  // namespace

Desk::Desk(Entry entry, Recipe recipe, std::shared_ptr<const Frames> frames)
    : entry_(std::move(entry)),
      recipe_(std::move(recipe)),
      frames_(std::move(frames)),
      settings_(recipe_.job.settings) {
  if (!entry_.result.empty()) {
    Shown stored{.is_saved = true};
    if (io::is_reconstruction(entry_.result))
      stored.stack = std::make_shared<ptycho::Result>(jobs::load_reconstruction(entry_.result));
    stored.result = std::make_shared<ssb::Result>(stored.stack ? jobs::as_earlier(*stored.stack)
                                                               : jobs::load_result(entry_.result));
    shown_.exchange(stored);
    fitted_ = stored.result->fit;
    // A result stores every setting but these.
    settings_ = stored.result->settings;
    settings_.mask = given().mask;
    settings_.vacuum_probe = given().vacuum_probe;
    settings_.execution = given().execution;
    recipe_.job.settings.scan_shape = settings_.scan_shape;
    recipe_.job.image = stored.result->image_options;
    recipe_.job.upsampling_factor = stored.result->upsampling_factor;
    recipe_.job.optics = nullptr;
    if (recipe_.dataset.empty()) recipe_.dataset = stored.result->source.dataset;
  }
  try {
    if (!entry_.scan.empty()) frames_ = open_scan(entry_.scan, recipe_);
    if (!frames_) return;
    auto explorer = std::make_unique<Explorer>(frames_, settings_.scan_shape);
    const auto result = shown().result;
    if (result && (result->source.detector_shape != frames_->info().detector_shape ||
                   (!settings_.region && result->calibration.scan_shape != explorer->scan())))
      reject("{} has other sizes than the result's scan.", entry_.scan.filename().string());
    explorer_ = std::move(explorer);
  } catch (const InputError& refusal) {
    scan_fault_ = refusal.what();
    frames_ = nullptr;
  }
}

std::string Desk::activity() const {
  const Activity last = activity_.get();
  return Clock::now() - last.time < std::chrono::milliseconds(300) ? last.stage : "";
}

void Desk::cancel() { is_cancelled_ = true; }

Image<float> Desk::virtual_image(const Ring& ring, bool moments, bool rough) {
  if (!explorer_) reject("There is no scan to make a virtual image of.");
  Execution execution = given().execution;
  execution.progress = [&, turn = virtual_turns_.take()](std::string_view, double) {
    if (is_cancelled_) throw Superseded{};
    if (!rough) virtual_turns_.check(turn);
  };
  return rough ? explorer_->rough_image(ring, moments, execution)
               : explorer_->virtual_image(ring, moments, execution);
}

ssb::Settings Desk::settings() const {
  if (!frames_) reject("This needs the scan, so give it to assay view together with the result.");
  jobs::SsbJob job = recipe_.job;
  job.settings = settings_;
  ssb::Settings settings = jobs::complete(job, frames_->info()).settings;
  settings.execution.progress = [this](std::string_view stage, double) {
    if (is_cancelled_) throw Superseded{};
    if (turn_) turns_.check(*turn_);
    activity_.exchange({std::string(stage), Clock::now()});
  };
  return settings;
}

const ssb::SSB& Desk::engine() { return engine_ ? *engine_ : engine_.emplace(frames_, settings()); }

const ssb::SSB* Desk::rough_engine(const ssb::Result& result) {
  if (!rough_bin_) {
    const Index bin = choose_rough_bin(result);
    ssb::Settings rough = with_calibration(settings(), result.calibration);
    rough.bin *= bin;
    rough.center_px.reset();
    rough.detector_step_mrad.reset();
    try {
      if (bin > 1) rough_engine_.emplace(frames_, rough);
    } catch (const InputError&) {
      rough_engine_.reset();  // the whole detector serves, more slowly
    }
    rough_bin_ = bin;
  }
  return rough_engine_ ? &*rough_engine_ : nullptr;
}

std::shared_ptr<const ssb::Result> Desk::require_result() const {
  const Shown now = shown();
  if (!now.result || now.stack) reject("There is no SSB image to change.");
  return now.result;
}

Shown Desk::show(ssb::Result result, bool is_rough, double agreement) {
  static std::atomic<Index> versions = 0;  // so that no other desk's can pass for this one
  Shown next{std::make_shared<ssb::Result>(std::move(result)),
             nullptr,
             ++versions,
             is_rough,
             false,
             agreement};
  shown_.exchange(next);
  return next;
}

Shown Desk::fit(const ssb::Settings& calibration, std::optional<std::array<Index, 4>> region) {
  turns_.take();
  const std::lock_guard lock(working_);
  turn_.reset();
  if (shown().stack) reject("A multislice reconstruction cannot be fitted again here.");
  if (calibration.voltage_kV || calibration.semiangle_mrad || calibration.scan_step_A) {
    if (calibration.voltage_kV) settings_.voltage_kV = calibration.voltage_kV;
    if (calibration.semiangle_mrad) settings_.semiangle_mrad = calibration.semiangle_mrad;
    if (calibration.scan_step_A) settings_.scan_matrix_A.reset();
    if (calibration.scan_step_A) settings_.scan_step_A = calibration.scan_step_A;
    engine_.reset();
    rough_engine_.reset();
    rough_bin_.reset();
  }
  const ssb::SSB& whole = engine();
  const auto earlier = shown().result;
  const ssb::SearchOptions search =
      earlier ? recipe_.job.search : jobs::complete(recipe_.job, frames_->info()).search;
  const auto find = [&](const ssb::SSB& on) {
    return jobs::settle_rivals(on, on.find_aberrations(search));
  };
  ssb::Fit found;
  if (region) {
    ssb::Settings part = with_calibration(settings(), whole.calibration());
    const auto [top, bottom, left, right] = *region;
    const std::array<Index, 4> outer = part.region.value_or(std::array<Index, 4>{});
    part.region = {outer[0] + top, outer[0] + bottom, outer[2] + left, outer[2] + right};
    part.taper_px = 0;
    found = find(ssb::SSB(frames_, part));
    if (found.trusted_order == 0)
      reject("That region shows no signal, so the optics stay as they were.");
    found.defocus_slope = {};
    found.warnings.push_back(
        fmt::format("The optics were fitted on rows {} to {} and columns {} to {}.", top,
                    bottom - 1, left, right - 1));
  } else {
    found = find(whole);
  }
  fitted_ = found;
  return show(whole.reconstruct(found, recipe_.job.upsampling_factor,
                                earlier ? earlier->image_options : recipe_.job.image),
              false, whole.score(found).agreement);
}

Shown Desk::prepare() {
  const std::lock_guard lock(working_);
  turn_.reset();
  const auto result = require_result();
  const double agreement = engine().score(result->fit).agreement;
  if (const ssb::SSB* rough = rough_engine(*result)) (void)rough->score(result->fit);
  shown_.with([&](Shown& now) { now.agreement = agreement; });
  return shown();
}

Shown Desk::render(const std::function<void(ssb::Optics&)>& edit, ssb::Method method, bool rough) {
  const Index turn = turns_.take();
  const std::lock_guard lock(working_);
  turns_.check(turn);
  turn_.reset();
  const auto earlier = require_result();
  const ssb::SSB& whole = engine();
  const ssb::SSB* binned = rough ? rough_engine(*earlier) : nullptr;
  if (!rough) turn_ = turn;

  ssb::Optics optics = earlier->fit;
  edit(optics);
  const bool is_same = optics.aberrations.values == fitted_.aberrations.values &&
                       optics.rotation_deg == fitted_.rotation_deg &&
                       optics.transposed == fitted_.transposed;
  ssb::Fit scored = whole.score(optics);
  const double agreement = scored.agreement;
  if (is_same) scored = fitted_;
  ssb::ImageOptions image = earlier->image_options;
  if (std::exchange(image.method, method) != method) image.damping.reset();
  if (binned == nullptr)
    return show(whole.reconstruct(scored, earlier->upsampling_factor, image), false, agreement);
  ssb::Fit coarse = scored;
  coarse.detector_blur_px = 0;
  ssb::Result result = *earlier;
  result.phase = binned->reconstruct(coarse, earlier->upsampling_factor, image).phase;
  result.fit = scored;
  result.image_options = image;
  return show(std::move(result), true, agreement);
}

fs::path Desk::save(Index version, const fs::path& folder) {
  const Shown now = shown();
  if (!now.result || now.version != version || now.is_rough || now.is_saved)
    reject("That picture is saved already, or is no longer the one that is shown.");
  const fs::path& beside = entry_.result.empty() ? entry_.scan : entry_.result;
  std::error_code reported_by_saving;
  if (!folder.empty()) create_directories(folder, reported_by_saving);
  const auto is_taken = [&](const fs::path& path) {
    return std::ranges::any_of(std::array{".h5", ".tif", ".png", ".html"}, [&](const char* ending) {
      return fs::exists(fs::symlink_status(io::name_beside(path, ending), reported_by_saving));
    });
  };
  fs::path path;
  for (int number = 1; path.empty() || is_taken(path); ++number)
    path = (folder.empty() ? beside.parent_path() : folder) /
           fmt::format("{}_view{}.h5", entry_.name, number);
  jobs::save_result(path, *now.result, frames_->info().files);
  shown_.with([&](Shown& shown) { shown.is_saved = shown.version == version; });
  return path;
}

}  // namespace assay::live
