#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "report/plot.h"

// One document, three ways to show it. Every string in it is plain text, never markup.
namespace assay::report {

struct Heading {
  std::string text;
};

struct Paragraph {
  std::string text;
};

// Labelled values, such as commands and paths, shown to the letter.
struct Facts {
  std::vector<std::pair<std::string, std::string>> items;
};

struct Table {
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows = {};
};

// Pictures side by side, as many to a row as `columns` where the window is wide enough.
struct Gallery {
  struct Picture {
    std::vector<std::byte> png;
    std::string caption;
  };

  int columns = 2;
  std::vector<Picture> pictures = {};
};

using Block = std::variant<Heading, Paragraph, Facts, Table, Gallery, RatioPlot, LinePlot>;

struct Page {
  std::string title;
  std::vector<Block> blocks = {};
};

// Self-contained, with no script. Only this form shows plots and pictures.
std::string to_html(const Page& page);
std::string to_markdown(const Page& page);
std::string to_terminal(const Page& page);

}  // namespace assay::report
