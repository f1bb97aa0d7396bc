#pragma once

#include <complex>

#include "assay/ssb/ssb.h"
#include "io/pictures/pictures.h"
#include "report/page.h"

// Parts that the summaries and reports of both engines are made of.
namespace assay::jobs {

inline constexpr Index kWidestPicture = 1024;

using Rows = std::vector<std::pair<std::string, std::string>>;
using Errors = std::map<std::string, double>;

// A value in `unit`, with any standard error that it has, and rounded to that. Without one it has
// `decimals`.
std::string with_error(double value, std::optional<double> error, int decimals = 2,
                       double unit = 1);
std::optional<double> error_of(const Errors& errors, std::string_view name);

// For a detector that gives one count for each electron.
std::pair<std::string, std::string> describe_dose(const Image<float>& mean_pattern,
                                                  const stem::Calibration& calibration);

std::vector<std::byte> figure_png(const Image<float>& image, io::PixelSize pixel,
                                  std::string_view quantity);

Rows describe_disk(const stem::Calibration& calibration, const stem::Settings& settings);
void add_aberrations(const stem::Aberrations& aberrations, const Errors& errors, Rows& rows);

// Each part is from 0 to 1.
io::Colour to_colour(double red, double green, double blue);

// Hue is the phase, and brightness the amplitude.
std::vector<std::byte> draw_complex(const Image<std::complex<float>>& image, double brightest);

// Named for the scan's file, if it has one.
report::Page start_page(const FramesInfo& source, const char* otherwise, std::string verdict,
                        const std::vector<std::string>& warnings);

struct Provenance {
  const FramesInfo& source;
  const stem::Calibration& calibration;
  const stem::Settings& settings;
  const std::string& version;
  const std::string& backend;
  int threads;
  const std::map<std::string, double>& seconds;
};

void add_provenance(const Provenance& made, report::Page& page);

}  // namespace assay::jobs
