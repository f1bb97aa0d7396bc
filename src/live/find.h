#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "assay/live/live.h"

// The scans and results in a folder.
namespace assay::live {

inline constexpr std::size_t kMaxFilesInAFolder = 100'000;

// In the order of their names, down to three folders deep. Links and hidden files are left out.
// Throws InputError past kMaxFilesInAFolder.
std::vector<std::filesystem::path> list_files(const std::filesystem::path& folder);

bool is_result(const std::filesystem::path& file);

// Whether it may be the file that names a scan, and not a part or a result of one. It is judged by
// its name and its neighbours', and only an HDF5 file is opened.
bool may_name_a_scan(const std::filesystem::path& file);

std::shared_ptr<const Frames> open_scan(const std::filesystem::path& file, const Recipe& recipe);

// Its stem, after the folders between it and `root`.
std::string name_within(const std::filesystem::path& root, const std::filesystem::path& file);

}  // namespace assay::live
