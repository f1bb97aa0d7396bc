#include <fmt/format.h>

#include <algorithm>

#include "report/page.h"
#include "report/text.h"

namespace assay::report {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string in_columns(Rows rows) {
  std::vector<std::size_t> widths;
  for (auto& cells : rows) {
    widths.resize(std::max(widths.size(), cells.size()));
    for (std::size_t i = 0; i < cells.size(); ++i) {
      cells[i] = printable(cells[i]);
      const auto letters =
          std::ranges::count_if(cells[i], [](char byte) { return (byte & 0xC0) != 0x80; });
      widths[i] = std::max<std::size_t>(widths[i], letters);
    }
  }
  std::string text = "\n";
  for (const auto& cells : rows) {
    std::string line;
    for (std::size_t i = 0; i < cells.size(); ++i)
      line += fmt::format("{:<{}}  ", cells[i], widths[i]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

std::string as_text(const Heading& heading) { return "\n" + printable(heading.text) + "\n"; }
std::string as_text(const Paragraph& paragraph) { return "\n" + printable(paragraph.text) + "\n"; }
std::string as_text(const Gallery&) { return {}; }
std::string as_text(const RatioPlot&) { return {}; }
std::string as_text(const LinePlot&) { return {}; }

std::string as_text(const Facts& facts) {
  Rows rows;
  for (const auto& [label, value] : facts.items) rows.push_back({label, value});
  return in_columns(std::move(rows));
}

std::string as_text(const Table& table) {
  Rows rows{table.header};
  rows.insert(rows.end(), table.rows.begin(), table.rows.end());
  return in_columns(std::move(rows));
}

}  // namespace

std::string to_terminal(const Page& page) {
  std::string text = printable(page.title) + "\n";
  for (const Block& block : page.blocks)
    text += std::visit([](const auto& content) { return as_text(content); }, block);
  return text;
}

}  // namespace assay::report
