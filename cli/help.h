#pragma once

#include <string_view>
#include <vector>

// How each command's --help is laid out.
namespace assay::cli {

std::string_view example_of(std::string_view command);

struct OptionGroup {
  std::string_view title;
  std::string_view flags;  // with spaces between them; if empty, all that no other group has
};

std::vector<OptionGroup> groups_of(std::string_view command);

}  // namespace assay::cli
