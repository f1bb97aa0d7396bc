#include "live/finisher.h"

#include "core/os/memory.h"
#include "live/find.h"
#include "live/keeper.h"

namespace assay::live {

Finisher::Finisher(const LiveJob& job, Recipe recipe, Board& board, Shelf& shelf)
    : job_(job),
      recipe_(std::move(recipe)),
      board_(board),
      shelf_(shelf),
      series_(recipe_.job, {}, job.folder) {}

void Finisher::image(const std::function<std::shared_ptr<const Frames>()>& open,
                     const std::filesystem::path& file, Finished& finished) {
  const std::string name = finished.output.stem().string();
  try {
    const std::size_t place = series_.add(finished.output);
    const ssb::Result& result =
        finished.outcome.emplace(jobs::run(series_.job(), open(), finished.output)).result;
    series_.note_finished(place, result.fit.trusted_order);
    shelf_.add({name, finished.output, file, course_of(result.fit)});
    const auto shared = std::make_shared<const ssb::Result>(result);
    if (result.fit.trusted_order > 0) board_.last_result.exchange(shared);
    // A later scan that is already growing keeps the page.
    const auto newest = board_.newest.get();
    if (!newest || newest->name() == name || board_.preview.get().name != newest->name())
      board_.show({name, shared, result.calibration.scan_shape.rows, true});
  } catch (const std::exception& failure) {
    finished.error = failure.what();
    if (!file.empty()) shelf_.add({name, {}, file});
  }
  os::return_freed_memory();
}

std::optional<Finished> Finisher::finish_next_recording() {
  const auto oldest = board_.unfinished.with(
      [](const auto& recordings) { return recordings.empty() ? nullptr : recordings.front(); });
  if (!oldest || !oldest->standing().closed) return std::nullopt;
  const bool on_disk = oldest->wants_keeping;
  if (on_disk && !oldest->is_kept()) return std::nullopt;
  const std::filesystem::path master = on_disk ? master_of(job_.folder, *oldest) : "";
  Finished finished{on_disk ? master.string() : job_.source, job_.folder / (oldest->name() + ".h5"),
                    oldest->standing().counts};
  image([&] { return on_disk ? open_scan(master, recipe_) : oldest->frames(); }, master, finished);
  board_.unfinished.with([](auto& recordings) { recordings.pop_front(); });
  return finished;
}

std::optional<Finished> Finisher::finish_next_file(FolderWatch& watch) {
  const auto found = watch.look();
  if (!found) return std::nullopt;
  Finished finished{
      found->file.string(), job_.folder / (found->name + ".h5"), {}, {}, found->refusal};
  if (!found->frames) return finished;
  finished.frames.lost = found->frames->info().lost_frames.size();
  image([&] { return found->frames; }, found->file, finished);
  return finished;
}

}  // namespace assay::live
