#include "report/text.h"

#include <fmt/format.h>

#include <utility>

namespace assay::report {

std::string printable(std::string_view text) {
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto code = static_cast<unsigned char>(text[i]);
    const auto next = static_cast<unsigned char>(i + 1 < text.size() ? text[i + 1] : 0);
    if (code == 0xC2 && next >= 0x80 && next < 0xA0) {  // U+0080 to U+009F, which terminals obey
      safe += fmt::format("\\x{:02x}", next);
      ++i;
    } else if (code < 0x20 || code == 0x7F) {
      safe += fmt::format("\\x{:02x}", code);
    } else {
      safe += text[i];
    }
  }
  return safe;
}

std::string escape_html(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    const bool markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

std::string duration(double seconds) {
  for (const auto& [unit, name] : {std::pair{1e-9, "ns"}, {1e-6, "µs"}, {1e-3, "ms"}, {1.0, "s"}}) {
    const double value = seconds / unit;
    if (value < 999.5) {
      return fmt::format("{:.{}f} {}", value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0, name);
    }
  }
  return fmt::format("{:.0f} s", seconds);
}

}  // namespace assay::report
