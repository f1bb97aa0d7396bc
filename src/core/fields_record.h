#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "assay/core/record.h"
#include "core/fields.h"

// Declared fields as JSON, and as a record for a file.
namespace assay {

// Fields that make one object within the whole. Those of a group with no name lie at the top.
struct FieldGroup {
  std::string_view name;
  Fields fields;
};

using FieldGroups = std::vector<FieldGroup>;

// A value that follows from others, and so is not read back.
Field derived(std::string_view name, const Value& value);

// One object, with all but the images and tables.
std::string to_json(const FieldGroups& groups);

// Fills the record's JSON, images and tables.
void write_fields(const FieldGroups& groups, PhaseRecord& record);

// A field that the record lacks keeps its value, since an earlier release may have written it.
void read_fields(PhaseRecord record, const FieldGroups& groups);

}  // namespace assay
