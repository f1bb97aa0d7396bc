#include "stem/clean/clean.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/numbers.h"
#include "stem/clean/neighbours.h"
#include "stem/clean/passes.h"
#include "stem/clean/scan_shape.h"
#include "stem/store/store_kernels.h"

namespace assay::stem {
namespace {

constexpr double kRadiusMismatch = 0.03;

void describe_repairs(const Pass& pass, CleanScan& scan) {
  if (pass.raw.invalid > 0) {
    scan.warnings.push_back(fmt::format(
        "{} values were NaN, infinite or marked as invalid, and were given their pixel's mean.",
        pass.raw.invalid));
  }
  if (pass.raw.spikes > 0) {
    scan.warnings.push_back(fmt::format(
        "{} values were spikes far above the disk's brightest, and were given their pixel's mean.",
        pass.raw.spikes));
  }
  if (!scan.bad_frames.empty()) {
    scan.warnings.push_back(
        fmt::format("{} of {} frames were missing, empty, overexposed or flyback, and were given "
                    "the mean pattern.",
                    scan.bad_frames.size(), scan.store.scan.size()));
  }
  if (pass.clipping) {
    scan.warnings.push_back(
        fmt::format("{:.0f}% of the disk's values are clipped at {:g} counts, which makes the "
                    "phase too small by up to that share.",
                    100 * pass.clipping->share, pass.clipping->level));
  }
  if (scan.likelier_shape) {
    scan.warnings.push_back(fmt::format(
        "The scan shape looks wrong: the frames make a scan as {} x {}, and not as {} x {}.",
        scan.likelier_shape->rows, scan.likelier_shape->columns, scan.store.scan.rows,
        scan.store.scan.columns));
  }
  const Disk& used = scan.illuminated;
  if (!pass.disk) {
    scan.warnings.emplace_back("No disk was found, so the given centre and step are unchecked.");
  } else if (std::abs(used.radius / pass.disk->radius - 1) > kRadiusMismatch) {
    scan.warnings.push_back(
        fmt::format("The semiangle and detector step give a disk radius of {:.1f} pixels, but it "
                    "measures {:.1f}.",
                    used.radius, pass.disk->radius));
  }
  if (pass.disk && (used.center - pass.disk->center).norm() > 1) {
    scan.warnings.push_back(
        fmt::format("The disk's centre measures ({:.1f}, {:.1f}), not as given.",
                    pass.disk->center[0], pass.disk->center[1]));
  }
}

void select_pixels(Context& context, const Image<double>& mean, CleanScan& scan) {
  for (Index row = 0; row < mean.shape.rows; ++row) {
    for (Index column = 0; column < mean.shape.columns; ++column) {
      if (std::isnan(mean(row, column)))
        scan.bad_pixels.push_back(row * mean.shape.columns + column);
      if (mean(row, column) > scan.dark_offset && scan.illuminated.contains(row, column)) {
        scan.pixels.push_back({row, column, mean(row, column)});
      }
    }
  }
  if (scan.descan.active()) {
    const ScanImages images(scan);
    scan.for_each_pixel(context,
                        [&](Index i) { scan.pixels[i].mean = images.mean(scan.pixels[i]); });
  }
  for (const DiskPixel& pixel : scan.pixels) {
    scan.level += (pixel.mean - scan.dark_offset) / static_cast<double>(scan.pixels.size());
  }
}

std::vector<float> make_taper(Index length, Index width) {
  std::vector<float> window(length);
  for (Index i = 0; i < length; ++i) {
    const double inside = static_cast<double>(std::min(i, length - 1 - i)) + 0.5;
    window[i] = static_cast<float>(
        square(std::sin(kPi / 2 * std::min(1.0, inside / static_cast<double>(width)))));
  }
  return window;
}

}  // namespace

void CleanScan::list_slots(Index i, std::vector<Index>& list) const {
  const DiskPixel& pixel = pixels[i];
  const Index reach = static_cast<Index>(descan.largest_shift(store.scan)) + 1;
  if (!descan.active()) return list.push_back(slots(pixel.row, pixel.column));
  for (Index row = pixel.row - reach; row <= pixel.row + reach; ++row) {
    for (Index column = pixel.column - reach; column <= pixel.column + reach; ++column)
      list.push_back(slot(row, column, pixel));
  }
}

void CleanScan::for_each_pixel(Context& context, const std::function<void(Index)>& body) const {
  store.in_batches(
      std::ssize(pixels), [&](Index i, std::vector<Index>& list) { list_slots(i, list); },
      [&](Index first, Index end) {
        context.for_each(end - first, [&](Index i) { body(first + i); });
      });
}

CleanScan read_and_clean(Context& context, const Frames& frames, const CleanOptions& options) {
  CleanScan scan;
  Pass pass = read_enough(context, frames, options, scan.extra_reads);
  scan.store = std::exchange(pass.raw.store, {});
  pass.raw.store.scan = options.scan;
  scan.reserved = pass.raw.reserved;
  scan.spike_level = pass.spike_level;
  scan.slots = pass.raw.slots;
  scan.bad_frames = pass.bad_frames;
  scan.descan = pass.descan;
  scan.illuminated = *pass.illuminated;
  scan.mean_pattern = fill_gaps(pass.mean);
  if (options.repair) scan.dark_offset = find_dark_offset(scan.mean_pattern, scan.illuminated);
  for (double& value : scan.mean_pattern.values) value -= scan.dark_offset;
  select_pixels(context, pass.mean, scan);
  if (!(scan.level > 0)) report_no_disk(pass);
  scan.clipping = pass.clipping;
  if (options.aspect)
    scan.likelier_shape = find_likelier_shape(pass.moments, pass.bad_frames, *options.aspect);
  describe_repairs(pass, scan);
  scan.looks_swapped = looks_swapped(pass);

  scan.dark_field = Image<double>(options.scan);
  std::ranges::transform(pass.raw.frame_totals, pass.moments.totals, scan.dark_field.values.begin(),
                         std::minus());
  const auto working = static_cast<double>(pass.mean.shape.size() - std::ssize(scan.bad_pixels));
  for (double& total : scan.dark_field.values) total -= scan.dark_offset * working;
  scan.bright_field = Image<double>(options.scan);
  scan.bright_field.values = pass.moments.totals;
  if (options.taper > 0) {
    scan.taper = {make_taper(options.scan.rows, options.taper),
                  make_taper(options.scan.columns, options.taper)};
  }
  return scan;
}

}  // namespace assay::stem
