#pragma once

#include "live/viewer/shelf.h"

namespace assay::live {

// Serves the page on 127.0.0.1 while it lives, to those who have its address.
class Server {
 public:
  // `folder` is for what the page saves. `board` and `source` are those of a live run.
  Server(const PageOptions& options, Shelf& shelf, Recipe recipe, std::filesystem::path folder,
         Board* board = nullptr, std::string source = {});
  ~Server();

  // With the token.
  [[nodiscard]] std::string address() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace assay::live
