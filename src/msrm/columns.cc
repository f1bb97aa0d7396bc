#include "assay/msrm/columns.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/reject.h"
#include "core/text.h"

namespace assay::msrm {
namespace {

constexpr Index kAbsent = -1;
constexpr Index kRepeated = -2;

std::vector<Index> find_each(const std::vector<std::string>& names,
                             const std::vector<std::string>& among) {
  std::map<std::string, Index> exact;
  std::map<std::string, Index> lowered;
  const auto add = [](auto& places, const std::string& name, Index place) {
    if (!places.emplace(name, place).second) places[name] = kRepeated;
  };
  for (Index i = 0; i < std::ssize(among); ++i) {
    add(exact, among[i], i);
    add(lowered, lower_case(among[i]), i);
  }
  std::vector<Index> places;
  places.reserve(names.size());
  for (const std::string& name : names) {
    places.push_back(exact.contains(name)
                         ? exact[name]
                         : lowered.try_emplace(lower_case(name), kAbsent).first->second);
  }
  return places;
}

void require_all_found(const std::vector<Index>& places, const std::vector<std::string>& names,
                       std::string_view owner, std::string_view other) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (places[i] >= 0) continue;
    reject(
        "Columns are matched by name, and {} has a column '{}' where {} has {}. Give both the same "
        "names, or choose the columns.",
        owner, names[i], other, places[i] == kAbsent ? "none" : "several");
  }
}

}  // namespace

std::vector<Index> match_columns(const std::vector<std::string>& wanted,
                                 std::string_view wanted_owner,
                                 const std::vector<std::string>& given,
                                 std::string_view given_owner, bool may_be_renamed) {
  std::vector<Index> unmoved(wanted.size());
  std::iota(unmoved.begin(), unmoved.end(), 0);
  if (wanted == given) return unmoved;
  std::vector<Index> places = find_each(wanted, given);
  const auto stays = [](Index place, Index own) { return place == own || place == kAbsent; };
  if (may_be_renamed && wanted.size() == given.size() && std::ranges::equal(places, unmoved, stays))
    return unmoved;
  require_all_found(places, wanted, wanted_owner, given_owner);
  require_all_found(find_each(given, wanted), given, given_owner, wanted_owner);
  return places;
}

}  // namespace assay::msrm
