#include "assay/core/array.h"

#include <fmt/core.h>

namespace assay {

std::string type_name(char kind, Index bytes) {
  if (kind == 'b') return "bool";
  for (const std::string_view name : {"uint", "int", "float", "complex"}) {
    if (name[0] == kind) return fmt::format("{}{}", name, 8 * bytes);
  }
  return {};
}

}  // namespace assay
