#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "arguments.h"
#include "assay/qualify/record.h"
#include "commands.h"
#include "report/text.h"
#include "terminal.h"

namespace assay::cli {
namespace {

void run(const Arguments& arguments) {
  using Json = nlohmann::ordered_json;
  Json entries = Json::array();
  std::string text;
  bool intact = true;
  for (const std::string path : qualify::find_records(arguments.text("record"))) {
    const qualify::Record record = qualify::load(path);
    const std::vector<std::string> changes = record.verify(show_progress);
    const auto& files = record.manifest.files;
    const auto checked = std::ranges::count(files, false, &qualify::FileHash::temporary);
    intact &= changes.empty();
    entries.push_back({{"path", path},
                       {"verdict", name_of(record.verdict())},
                       {"files", checked},
                       {"changes", changes}});
    text += fmt::format("{} ({}): {} files checked, {}\n", report::printable(path),
                        name_of(record.verdict()), checked,
                        changes.empty() ? "all as they were" : "and it is out of date");
    for (const std::string& change : changes) text += "  " + report::printable(change) + "\n";
  }
  const Json json{{"intact", intact}, {"records", entries}};
  print_result(arguments.has("--json")
                   ? json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"
                   : text);
  if (!intact) throw Failed{};
}

}  // namespace

Command verify_command() {
  return {"verify",
          "Check a saved record against the files that it hashed.",
          {{"record", "PATH", "A record's JSON file, or a folder of records", true},
           {"--json", "", "Print one JSON object"}},
          run};
}

}  // namespace assay::cli
