#include "live/viewer/requests.h"

#include "core/reject.h"

namespace assay::live {
namespace {

Index whole_in(const Json& value) {
  if (!value.is_number_integer() || value < -1 || value > kMaxScanFrames)
    reject("A request has a bad whole number.");
  return value.get<Index>();
}

Ring ring_in(const Json& given) {
  const Json& ring = given.at("ring");
  return {ring.at("row"), ring.at("column"), ring.at("inner"), ring.at("outer")};
}

std::string pack_pattern(const Explorer* explorer, const Json& given) {
  if (explorer == nullptr) reject("There is no scan to take a pattern from.");
  if (!given.contains("row")) return pack({}, explorer->mean_of_a_sample());
  return pack({}, explorer->pattern(whole_in(given.at("row")), whole_in(given.at("column"))));
}

std::string pack_asked_picture(const Shown& shown, const Json& given) {
  return pack_picture(shown, given.at("kind").get<std::string>(),
                      whole_in(given.value("slice", Json(-1))));
}

Shown fit_as_asked(Desk& desk, const Json& given) {
  const auto number = [&](const char* name) {
    return given.contains(name) ? std::optional(given.at(name).get<double>()) : std::nullopt;
  };
  std::optional<std::array<Index, 4>> region;
  if (given.contains("region")) {
    region.emplace();
    for (std::size_t i = 0; i < region->size(); ++i)
      region->at(i) = whole_in(given.at("region").at(i));
  }
  return desk.fit({number("voltage_kV"), number("semiangle_mrad"), number("scan_step_A")}, region);
}

Shown render_as_asked(Desk& desk, const Json& given) {
  const auto edit = [&](ssb::Optics& optics) {
    for (const auto& [name, value] : given.at("optics").items()) {
      if (name == "transposed") {
        optics.transposed = value;
      } else {
        (name == "rotation_deg" ? optics.rotation_deg : optics.aberrations[name]) = value;
      }
    }
  };
  return desk.render(edit, ssb::parse_method(given.at("method").get<std::string>()),
                     given.at("rough"));
}

}  // namespace

void Requests::cancel() {
  if (const auto desk = desk_.get()) desk->cancel();
}

std::shared_ptr<Desk> Requests::desk_for(std::size_t place) {
  const std::lock_guard lock(opening_);
  if (auto desk = desk_.get(); desk && place == place_) return desk;
  const Entry entry = shelf_.at(place);
  if (const auto old = desk_.exchange(nullptr)) old->cancel();
  const auto newest = board_ != nullptr ? board_->newest.get() : nullptr;
  const bool is_in_memory = entry.scan.empty() && newest && newest->name() == entry.name;
  auto desk = std::make_shared<Desk>(entry, recipe_, is_in_memory ? newest->frames() : nullptr);
  desk_.exchange(desk);
  place_ = place;
  return desk;
}

std::string Requests::state(const Json& given) {
  Json json{{"entries", Json::array()}};
  for (const Entry& entry : shelf_.from(whole_in(given.at("known"))))
    json["entries"].push_back(describe(entry));
  if (const auto desk = desk_.get()) json["activity"] = desk->activity();
  if (board_ != nullptr) (json["live"] = describe(*board_))["source"] = source_;
  return pack(json);
}

std::string Requests::answer_for_live(std::string_view name, const Json& given) {
  if (board_ == nullptr) reject("Nothing is being recorded.");
  if (name == "picture") return pack_asked_picture({board_->preview.get().result}, given);
  const auto newest = board_->newest.get();
  std::optional<Explorer> explorer;
  if (newest && newest->announced().scan_shape) explorer.emplace(newest->frames(), std::nullopt);
  if (name == "open") return pack({{"scan", explorer ? describe(*explorer) : Json()}});
  if (name == "pattern") return pack_pattern(explorer ? &*explorer : nullptr, given);
  if (name != "virtual" || !explorer) reject("That must wait until the scan is finished.");
  return pack({}, explorer->virtual_image(ring_in(given), given.at("moments"),
                                          recipe_.job.settings.execution));
}

std::string Requests::answer_at(Desk& desk, std::string_view name, const Json& given) {
  if (name == "picture") return pack_asked_picture(desk.shown(), given);
  if (name == "pattern") return pack_pattern(desk.explorer(), given);
  if (name == "virtual")
    return pack({}, desk.virtual_image(ring_in(given), given.at("moments"), given.at("rough")));
  if (name == "render") return pack_picture(render_as_asked(desk, given), "phase", -1);
  if (name == "fit") return pack_picture(fit_as_asked(desk, given), "phase", -1);
  if (name == "prepare") return pack({{"shown", describe(desk.prepare())}});
  if (name == "save") return pack({{"path", desk.save(given.at("version"), folder_).string()}});
  if (name != "open") reject("There is no request '{}'.", name);
  Json json{{"scan", nullptr},
            {"scan_fault", desk.scan_fault()},
            {"has_image", desk.shown().result != nullptr}};
  if (desk.explorer() == nullptr) return pack(json);
  Json& scan = json["scan"] = describe(*desk.explorer());
  if (desk.given().voltage_kV) scan["voltage_kV"] = *desk.given().voltage_kV;
  if (desk.given().semiangle_mrad) scan["semiangle_mrad"] = *desk.given().semiangle_mrad;
  if (desk.given().scan_step_A) scan["scan_step_A"] = *desk.given().scan_step_A;
  return pack(json);
}

std::string Requests::answer(std::string_view name, const Json& given) try {
  if (name == "state") return state(given);
  const Json& entry = given.at("entry");
  if (entry == "live") return answer_for_live(name, given);
  return answer_at(*desk_for(whole_in(entry)), name, given);
} catch (const Json::exception&) {
  reject("A request lacks a value, or has one of the wrong kind.");
}

}  // namespace assay::live
