#pragma once

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <string>

#include "assay/core/frames.h"

// Names that the reader and the writer of Dectris files share.
namespace assay::io::arina {

inline const std::string kDataGroup = "/entry/data";
inline const std::string kFrames = "/entry/data/data";
inline const std::string kDetector = "/entry/instrument/detector/";
inline const std::string kDetectorGroup = "/entry/instrument/detector/detectorSpecific/";
inline const std::string kSidecarGroup = "/STEM Metadata";
inline const std::string kMasterSuffix = "_master";

// Below 20 keV, a recorded energy is an X-ray default and not an electron beam's.
inline void take_energy(std::optional<double> energy_eV, FramesInfo& info) {
  if (energy_eV >= 20e3) info.voltage_kV = *energy_eV / 1000;
}

// The type's largest value marks an invalid one, as does any past the saturation.
inline void limit_counts(std::optional<double> saturation, FramesInfo& info) {
  if (kind_of(info.element_type) != 'u') return;
  const double below_mark = std::ldexp(1.0, 8 * static_cast<int>(size_of(info.element_type))) - 2;
  info.largest_count =
      std::min({info.largest_valid(), below_mark, saturation >= 1 ? *saturation : below_mark});
}

// NAME, given NAME_master.h5.
inline std::optional<std::string> scan_name(const std::filesystem::path& master) {
  const std::string stem = master.stem().string();
  if (!stem.ends_with(kMasterSuffix)) return std::nullopt;
  return stem.substr(0, stem.size() - kMasterSuffix.size());
}

}  // namespace assay::io::arina
