#pragma once

#include <filesystem>
#include <optional>
#include <string>

// Names that the reader and the writer of Dectris files share.
namespace assay::io::arina {

inline const std::string kDataGroup = "/entry/data";
inline const std::string kFrames = "/entry/data/data";
inline const std::string kDetectorGroup = "/entry/instrument/detector/detectorSpecific/";
inline const std::string kSidecarGroup = "/STEM Metadata";
inline const std::string kMasterSuffix = "_master";

// NAME, given NAME_master.h5.
inline std::optional<std::string> scan_name(const std::filesystem::path& master) {
  const std::string stem = master.stem().string();
  if (!stem.ends_with(kMasterSuffix)) return std::nullopt;
  return stem.substr(0, stem.size() - kMasterSuffix.size());
}

}  // namespace assay::io::arina
