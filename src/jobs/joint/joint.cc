#include "assay/jobs/joint.h"

#include <fmt/format.h>

#include <chrono>

#include "core/memory.h"
#include "ssb/fit/checks.h"
#include "stem/calibration/known_scan.h"
#include "stem/optics/model.h"

namespace assay::jobs {
namespace {

constexpr double kExplainedIfThin = 0.95;
constexpr double kExplainedIfWeak = 0.85;
constexpr Index kComparingBytes = Index{48} << 20;  // for each thread, and once more

bool allows_twin(const ssb::Fit& fit) {
  return !fit.options.other_branch && ssb::allows_other_branch(fit);
}

// The units cancel, so any will do.
stem::Optics twin_of(const stem::Optics& optics) {
  const stem::Units units(200, 25);
  return units.to_optics(units.to_model(optics).other_branch());
}

// Seen through a mirror, astigmatism shifts each pixel's image as defocus does.
stem::Optics mirror_of(const stem::Optics& optics) {
  const double c10 = optics.aberrations["C10_nm"];
  const double azimuth = optics.aberrations["phi12_deg"];
  stem::Optics mirror{{}, 2 * azimuth - optics.rotation_deg - 90, !optics.transposed};
  mirror.aberrations["C10_nm"] = optics.aberrations["C12_nm"];
  mirror.aberrations["C12_nm"] = std::abs(c10);
  mirror.aberrations["phi12_deg"] = c10 < 0 ? azimuth + 90 : azimuth;
  mirror.detector_blur_px = optics.detector_blur_px;
  return mirror;
}

std::vector<stem::Optics> listed_rivals(const ssb::Fit& fit) {
  const auto& table = fit.rivals;
  std::vector<stem::Optics> rivals;
  for (std::size_t row = 0; table.contains("transposed") && row < table.at("transposed").size();
       ++row) {
    const auto cell = [&](std::string_view name) {
      const auto column = table.find(std::string(name));
      return column != table.end() && row < column->second.size() ? column->second[row] : 0;
    };
    stem::Optics& rival =
        rivals.emplace_back(stem::Optics{{}, cell("rotation_deg"), cell("transposed") != 0});
    for (const std::string_view name : stem::Aberrations::kNames)
      rival.aberrations[name] = cell(name);
    rival.tilt_mrad = {cell("tilt_row_mrad"), cell("tilt_column_mrad")};
    rival.depth_spread_nm = cell("depth_spread_nm");
    rival.detector_blur_px = fit.detector_blur_px;
  }
  return rivals;
}

bool needs_comparing(const ssb::Fit& fit, const ptycho::Start& start) {
  if (fit.trusted_order == 0 || start.rivals.size() < 2) return false;
  if (fit.explained.value_or(1) < ssb::kLeastExplained) return true;
  const bool has_others = listed_rivals(fit).size() > 1;
  return !fit.rotation_resolved &&
         (has_others || fit.depth_spread_nm > 0 || fit.explained.value_or(1) < kExplainedIfThin);
}

// With as many threads as there is room for, since their number changes no bit.
ptycho::Verdict compare_rivals(const ssb::SSB& engine, const stem::KnownScan& known,
                               const ptycho::Start& start) {
  const auto scan = std::make_shared<stem::KnownScan>(known);
  Execution& execution = scan->settings.execution;
  execution.device = Device::cpu;
  for (execution.threads = count_threads(execution);; execution.threads /= 2) {
    try {
      engine.leave_room(kComparingBytes * (execution.threads + 1));
      return ptycho::Reconstruction::compare(scan, start);
    } catch (const NotEnoughMemory&) {
      if (execution.threads == 1) throw;
    }
  }
}

}  // namespace

ptycho::Start start_from(const ssb::Fit& fit) {
  ptycho::Start start{{fit},
                      fit.rotation_resolved,
                      fit.trusted_order == 0 || fit.explained.value_or(1) >= kExplainedIfWeak};
  if (allows_twin(fit)) start.rivals.push_back(twin_of(fit));
  const bool astigmatic = fit.aberrations["C12_nm"] > std::abs(fit.aberrations["C10_nm"]);
  if (astigmatic && !start.thin && allows_twin(fit) && fit.options.aberrations.empty() &&
      !fit.options.transposed && !fit.options.defocus_range_nm)
    start.rivals.insert(start.rivals.end(), {mirror_of(fit), twin_of(mirror_of(fit))});
  for (const stem::Optics& rival : listed_rivals(fit)) start.rivals.push_back(rival);
  start.resolved = start.resolved || start.rivals.size() == 1;
  // A poor fit can misjudge the scale, so the calibration as given has its turn too.
  if (fit.explained.value_or(1) < kExplainedIfThin && fit.scale_excess != 0) {
    const auto after = start.rivals.begin() + std::min<Index>(std::ssize(start.rivals), 2);
    std::vector<stem::Optics> as_given(start.rivals.begin(), after);
    for (stem::Optics& rival : as_given) rival.scale_excess = 0;
    start.rivals.insert(after, as_given.begin(), as_given.end());
  }
  return start;
}

ssb::Fit passed_on(ssb::Fit earlier) {
  ssb::reuse_optics(earlier, ssb::Refit::none);  // refuses a guess
  earlier.scale_excess = 0;
  earlier.scan_shear = {};
  return earlier;
}

ssb::Fit settle_rivals(const ssb::SSB& engine, ssb::Fit fit) {
  const ptycho::Start start = start_from(fit);
  const auto known = needs_comparing(fit, start) ? engine.scan() : nullptr;
  if (!known) return fit;
  const auto began = std::chrono::steady_clock::now();
  ptycho::Verdict verdict;
  try {
    verdict = compare_rivals(engine, *known, start);
  } catch (const NotEnoughMemory&) {
    throw;  // a limit must not change the result
  } catch (const InputError& refusal) {
    fit.warnings.push_back(
        fmt::format("The rotation was not checked by multislice. {}", refusal.what()));
    return fit;
  }
  fit.seconds["rivals"] =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  return verdict.resolved ? engine.settle_rotation(fit, verdict.optics) : fit;
}

ssb::Result as_earlier(const ptycho::Result& result) {
  ssb::Result earlier;
  static_cast<stem::Optics&>(earlier.fit) = result.optics;
  earlier.fit.trusted_order = result.unexplained < 1 ? 1 : 0;
  earlier.fit.rotation_resolved = result.rotation_resolved;
  earlier.calibration = result.calibration;
  earlier.source = result.source;
  earlier.settings = result.settings;
  return earlier;
}

}  // namespace assay::jobs
