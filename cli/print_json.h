#pragma once

#include <nlohmann/json.hpp>

#include "terminal.h"

namespace assay::cli {

// A file's name need not be UTF-8.
inline void print_json(const nlohmann::ordered_json& json) {
  print_result(json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n");
}

}  // namespace assay::cli
