#include <fmt/format.h>

#include <algorithm>

#include "assay/qualify/record.h"
#include "commands.h"
#include "print_json.h"
#include "report/text.h"
#include "terminal.h"

namespace assay::cli {
namespace {

struct VerifyRequest {
  std::string records;
  bool json = false;
};

Fields verify_options(VerifyRequest& request) {
  return {declare(request.records, {.meaning = "A record's JSON file, or a folder of records",
                                    .usage = "record PATH",
                                    .required = true}),
          json_switch(request.json)};
}

void run_verify(VerifyRequest& request) {
  using Json = nlohmann::ordered_json;
  Json entries = Json::array();
  std::string text;
  bool intact = true;
  for (const std::string path : qualify::find_records(request.records)) {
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
  if (request.json) {
    print_json({{"intact", intact}, {"records", entries}});
  } else {
    print_result(text);
  }
  if (!intact) throw Failed{};
}

}  // namespace

Command verify_command() {
  return make_command("verify", "Check a saved record against the files that it hashed.",
                      verify_options, run_verify);
}

}  // namespace assay::cli
