#pragma once

#include <map>
#include <string>

#include "assay/core/image.h"

namespace assay::qualify {

// The hardware and system that timings depend on. Nothing in it identifies the host or its user.
std::map<std::string, std::string> describe_machine();

// The last level of cache, added over all its instances.
Index cache_bytes();

}  // namespace assay::qualify
