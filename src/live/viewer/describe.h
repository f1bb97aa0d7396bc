#pragma once

#include <nlohmann/json.hpp>

#include "live/viewer/desk.h"

// What the page is told, and the pictures that it is sent.
namespace assay::live {

using Json = nlohmann::json;

Json describe(const Entry& entry);
Json describe(const Shown& shown);
Json describe(const Explorer& explorer);
Json describe(Board& board);

// Four bytes of length, JSON of that length with the image's size, and then its values as float32.
std::string pack(Json notes, const Image<float>& image = {});

// Of phase, slice, transform, wavefront, mean_pattern, bright_field or dark_field. A slice of -1 is
// the sum of all.
std::string pack_picture(const Shown& shown, std::string_view kind, Index slice);

}  // namespace assay::live
