#pragma once

#include "assay/live/live.h"
#include "commands.h"
#include "io/fields.h"
#include "jobs/ssb/fields.h"
#include "scan_request.h"
#include "terminal.h"

// What `live` and `view` have in common.
namespace assay::cli {

inline Fields page_options(live::Recipe& recipe, live::PageOptions& page) {
  return join(
      {{option(page.port, "--port N", "The page's port on 127.0.0.1; by default, any that is free"),
        option(page.opens_browser, "--no-browser", "Open the page in a browser"),
        option(recipe.dataset, "--dataset PATH", "The dataset, if there are several")},
       fields_of(recipe.loading),
       with_images_from_files(fields_of(recipe.job), recipe.job)});
}

inline live::Observer observe_in_terminal() {
  return {[](const std::string& address) { print_note("The page is at " + address); }, print_note,
          [] { return os::stop_signal() != 0; }};
}

}  // namespace assay::cli
