#include "assay/io/save.h"
#include "core/atomic_file.h"
#include "core/reject.h"

namespace assay::io {

void check_output(const std::filesystem::path& output,
                  std::span<const std::filesystem::path> inputs) {
  for (const auto& input : inputs) {
    std::error_code absent;
    if (std::filesystem::equivalent(input, output, absent)) {
      reject("Writing {} would overwrite an input file.", output.string());
    }
  }
  const AtomicFile trial(output);
}

void save_text(const std::filesystem::path& path, std::string_view text) { write_text(path, text); }

}  // namespace assay::io
