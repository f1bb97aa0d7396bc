#include <fmt/format.h>

#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "report/page.h"
#include "report/text.h"

namespace assay::report {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1c2128; --faint: #59636e; --rule: #d8dee4; --paper: #fff;
  --good: #0a66b7; --bad: #c2410c; --band: #8c959f; }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6edf3; --faint: #9aa4af; --rule: #30363d; --paper: #0d1117; --good: #58a6ff;
    --bad: #fb923c; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 58rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; } h2 { font-size: 1.15rem; margin-top: 2rem; }
dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: .2rem 1.2rem; }
dt, th, figcaption { color: var(--faint); font-weight: normal; }
dd { margin: 0; font: 13.5px/1.65 ui-monospace, monospace; white-space: pre-wrap; }
figure, .wide { margin: 1rem 0; overflow-x: auto; }
.gallery { display: grid; gap: 0 1rem; align-items: start; } .gallery figure { margin: .5rem 0; }
.gallery img { display: block; width: 100%; margin-bottom: .3rem; image-rendering: pixelated; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .3rem 1rem .3rem 0; border-bottom: 1px solid var(--rule); }
svg { display: block; font-size: 12px; } svg text { fill: var(--faint); }
.grid { stroke: var(--rule); } .unity { stroke: var(--faint); } .band { fill: var(--band); opacity: .25; }
.good { color: var(--good); } .bad { color: var(--bad); } .plain { color: var(--ink); }
.mark { fill: currentColor; stroke: currentColor; stroke-width: 2; }
.sample { fill: currentColor; opacity: .3; } svg text.note { fill: currentColor; }
.curve { fill: none; stroke: currentColor; stroke-width: 1.4; stroke-linejoin: round; }
.c0 { color: var(--good); } .c1 { color: var(--bad); } .c2 { color: #2f9e6e; } .c3 { color: #a259c4; }
.c4 { color: #b8860b; } .c5 { color: var(--faint); }
</style>
)";

std::string element(std::string_view tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, escape_html(text));
}

std::string row(std::string_view tag, const std::vector<std::string>& cells) {
  std::string html = "<tr>";
  for (const std::string& cell : cells) html += element(tag, cell);
  return html + "</tr>\n";
}

std::string as_html(const Heading& heading) { return element("h2", heading.text); }
std::string as_html(const Paragraph& paragraph) { return element("p", paragraph.text); }

std::string as_html(const Facts& facts) {
  std::string html = "<dl>\n";
  for (const auto& [label, value] : facts.items)
    html += element("dt", label) + element("dd", value) + "\n";
  return html + "</dl>";
}

std::string as_html(const Table& table) {
  std::string html = "<div class=\"wide\"><table>\n" + row("th", table.header);
  for (const auto& cells : table.rows) html += row("td", cells);
  return html + "</table></div>";
}

std::string to_base64(const std::vector<std::byte>& bytes) {
  using namespace boost::archive::iterators;  // NOLINT(google-build-using-namespace)
  using Encoder = base64_from_binary<transform_width<const char*, 6, 8>>;
  const auto* first = reinterpret_cast<const char*>(bytes.data());
  return std::string(Encoder(first), Encoder(first + bytes.size()))
      .append((3 - bytes.size() % 3) % 3, '=');
}

std::string as_html(const Gallery& gallery) {
  std::string html = fmt::format(
      R"html(<div class="gallery" style="grid-template-columns: repeat(auto-fill, minmax(min(100%, {}rem), 1fr))">)html",
      48 / gallery.columns);
  for (const auto& [png, caption] : gallery.pictures) {
    html += fmt::format(R"(<figure><img alt="{}" src="data:image/png;base64,{}">{}</figure>)",
                        escape_html(caption), to_base64(png), element("figcaption", caption));
  }
  return html + "</div>";
}

template <typename Plot>
std::string as_html(const Plot& plot) {
  return "<figure>" + to_svg(plot) + element("figcaption", plot.caption) + "</figure>";
}

}  // namespace

std::string to_html(const Page& page) {
  std::string html =
      fmt::format("{}{}\n{}\n", kHead, element("title", page.title), element("h1", page.title));
  for (const Block& block : page.blocks)
    html += std::visit([](const auto& content) { return as_html(content); }, block) + "\n";
  return html + "</html>\n";
}

}  // namespace assay::report
