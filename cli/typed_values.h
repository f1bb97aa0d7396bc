#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/fields.h"

// Values as they are typed on a command line.
namespace assay::cli {

// Whether each mention of the option adds to its value.
bool is_repeatable(const Field& field);

// What was typed after each mention of `option`. A malformed value throws InputError.
Value parse_typed(const Field& field, std::string_view option,
                  const std::vector<std::string>& typed);

// The field's meaning, and its present value as the default.
std::string help_of(const Field& field);

}  // namespace assay::cli
