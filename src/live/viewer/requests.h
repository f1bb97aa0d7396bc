#pragma once

#include "live/viewer/describe.h"

namespace assay::live {

// Answers the page's requests, each of which is a name and a JSON object. Any thread may call it.
class Requests {
 public:
  // `board` is null unless the run is live.
  Requests(Shelf& shelf, Recipe recipe, std::filesystem::path folder, Board* board,
           std::string source)
      : shelf_(shelf),
        recipe_(std::move(recipe)),
        folder_(std::move(folder)),
        board_(board),
        source_(std::move(source)) {}

  // Gives what `pack` makes. Throws InputError or Superseded.
  std::string answer(std::string_view name, const Json& given);
  void cancel();

 private:
  std::string state(const Json& given);
  std::string answer_for_live(std::string_view name, const Json& given);
  std::string answer_at(Desk& desk, std::string_view name, const Json& given);
  std::shared_ptr<Desk> desk_for(std::size_t place);

  Shelf& shelf_;
  Recipe recipe_;
  std::filesystem::path folder_;
  Board* board_;
  std::string source_;
  std::mutex opening_;
  std::size_t place_ = 0;
  Guarded<std::shared_ptr<Desk>> desk_;  // one at a time, since it may hold a whole scan
};

}  // namespace assay::live
