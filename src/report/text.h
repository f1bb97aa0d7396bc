#pragma once

#include <string>
#include <string_view>

// Names and commands come from users and from files. These keep them text wherever they are shown.
namespace assay::report {

// Spells out control characters, as in \x1b.
std::string printable(std::string_view text);

// Printable, and safe in an HTML element or a quoted attribute.
std::string escape_html(std::string_view text);

// Three significant figures, with the unit that suits: "6.90 ms".
std::string duration(double seconds);

}  // namespace assay::report
