#include <fmt/format.h>

#include <algorithm>

#include "report/page.h"
#include "report/text.h"

namespace assay::report {
namespace {

std::string escape(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    if (std::string_view("\\`*_[]<>|~&#$").find(letter) != std::string_view::npos) safe += '\\';
    safe += letter;
  }
  return safe;
}

// A code span ends only at a run of backticks as long as the one that opened it.
std::string code_span(std::string_view text) {
  std::size_t longest = 0;
  std::size_t run = 0;
  for (const char letter : text) {
    run = letter == '`' ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  return fmt::format("{0}{1}{2}{1}{0}", std::string(longest + 1, '`'),
                     longest > 0 || text.empty() ? " " : "", printable(text));
}

std::string markdown_row(const std::vector<std::string>& cells) {
  std::string line = "|";
  for (const std::string& cell : cells) line += " " + escape(cell) + " |";
  return line + "\n";
}

std::string as_markdown(const Heading& heading) { return "\n## " + escape(heading.text) + "\n"; }
std::string as_markdown(const Paragraph& paragraph) { return "\n" + escape(paragraph.text) + "\n"; }
std::string as_markdown(const Gallery&) { return {}; }
std::string as_markdown(const RatioPlot&) { return {}; }
std::string as_markdown(const LinePlot&) { return {}; }

std::string as_markdown(const Facts& facts) {
  std::string text = "\n";
  for (const auto& [label, value] : facts.items)
    text += fmt::format("- {}: {}\n", escape(label), code_span(value));
  return text;
}

std::string as_markdown(const Table& table) {
  std::string text = "\n" + markdown_row(table.header) + "|";
  for (std::size_t i = 0; i < table.header.size(); ++i) text += "---|";
  text += "\n";
  for (const auto& cells : table.rows) text += markdown_row(cells);
  return text;
}

}  // namespace

std::string to_markdown(const Page& page) {
  std::string text = "# " + escape(page.title) + "\n";
  for (const Block& block : page.blocks)
    text += std::visit([](const auto& content) { return as_markdown(content); }, block);
  return text;
}

}  // namespace assay::report
