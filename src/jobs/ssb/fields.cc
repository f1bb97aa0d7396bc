#include "jobs/ssb/fields.h"

#define XXH_INLINE_ALL
#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <chrono>

#include "core/execution_fields.h"
#include "io/outputs/outputs.h"
#include "ssb/fields.h"

namespace assay::jobs {
namespace {

Fields result_options(SsbJob& job) {
  return join(
      {fields_of(job.settings),
       fields_of(job.search),
       fields_of(job.image),
       {ssb::upsampling_field(job.upsampling_factor), device_field(job.settings.execution)}});
}

// Every value has one spelling, which no other value has.
struct Spelling {
  std::string operator()(std::monostate /*nothing*/) const { return {}; }
  std::string operator()(const SharedImage& image) const {
    const std::vector<float>& values = image->values;
    return fmt::format("{}x{} {:x}", image->shape.rows, image->shape.columns,
                       XXH64(values.data(), values.size() * sizeof(float), 0));
  }
  template <typename Name, typename Item>
  std::string operator()(const std::pair<Name, Item>& entry) const {
    return fmt::format("{}:{}", entry.first, (*this)(entry.second));
  }
  template <typename T>
  std::string operator()(const T& value) const {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return fmt::format("{}", value);
    } else {
      std::string text;
      for (const auto& item : value) text += (*this)(item) + ",";
      return text;
    }
  }
};

std::map<std::string_view, std::string> spell_options(SsbJob job) {
  Device& device = job.settings.execution.device;
  if (device == Device::cpu) device = Device::automatic;
  std::map<std::string_view, std::string> spelled;
  for (const Field& field : result_options(job))
    spelled[field.about.name] = std::visit(Spelling(), field.get());
  return spelled;
}

// Names, sizes and times can all agree, as when scans are unpacked from one archive.
XXH64_hash_t digest_of_sample(const Frames& frames) {
  constexpr Index kSampleBytes = Index{8} << 20;
  const FramesInfo& info = frames.info();
  const Index count =
      std::min(std::max<Index>(kSampleBytes / info.frame_bytes(), 8), info.frame_count);
  std::vector<std::byte> frame(info.frame_bytes());
  XXH64_hash_t digest = 0;
  for (Index i = 0; i < count; ++i) {
    frames.read(i * info.frame_count / count, 1, frame.data());
    digest = XXH64(frame.data(), frame.size(), digest);
  }
  return digest;
}

}  // namespace

Fields start_fields(SsbJob& job) {
  const Fields image = join({fields_of(job.image), {ssb::upsampling_field(job.upsampling_factor)}});
  Fields fields = fields_of(job);
  std::erase_if(fields, [&](const Field& field) {
    return std::ranges::any_of(
        image, [&](const Field& other) { return other.about.name == field.about.name; });
  });
  return fields;
}

Fields fields_of(SsbJob& job) {
  const auto nothing = [] { return Value(); };
  const Field optics{
      {"optics", "Take the calibration and aberrations from this earlier result", "--optics FILE"},
      ValueKind::text,
      nothing,
      [&job](const Value& path) { job.take_optics_from(std::get<std::string>(path)); }};
  const Field refit{
      {"refit",
       "Which of the earlier optics to fit again: none, defocus or full. Without "
       "any, a series takes those of its first scan with a signal",
       "--refit NAME"},
      ValueKind::text,
      [&job] { return job.refit ? std::string(name_of(*job.refit)) : Value(); },
      [&job](const Value& name) { job.refit = ssb::parse_refit(std::get<std::string>(name)); }};
  return join({result_options(job),
               {optics, refit, io::force_field(job.force)},
               resource_fields(job.settings.execution)});
}

std::string fingerprint(const SsbJob& job, const Frames& frames, const Fields& more) {
  const FramesInfo& source = frames.info();
  std::string text = fmt::format("dataset={}\nframes={} {:x}\n", source.dataset, source.frame_count,
                                 digest_of_sample(frames));
  const auto defaults = spell_options({});
  for (const auto& [name, value] : spell_options(job)) {
    if (value != defaults.at(name)) text += fmt::format("{}={}\n", name, value);
  }
  for (const Field& field : more) {
    const std::string value = std::visit(Spelling(), field.get());
    if (!value.empty()) text += fmt::format("{}={}\n", field.about.name, value);
  }
  for (const std::filesystem::path& file : source.files) {
    std::error_code unknown;
    const auto time = last_write_time(file, unknown);
    const auto written =
        unknown ? std::chrono::system_clock::time_point() : std::chrono::file_clock::to_sys(time);
    text += fmt::format("{} {} {}\n", file.filename().string(), file_size(file, unknown),
                        std::chrono::nanoseconds(written.time_since_epoch()).count());
  }
  return fmt::format("{:016x}", XXH64(text.data(), text.size(), 0));
}

}  // namespace assay::jobs
