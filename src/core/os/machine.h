#pragma once

#include <string>

#include "assay/core/image.h"

namespace assay::os {

std::string processor_name();

// The last level of cache, added over all its instances. 0 if the system does not say.
Index last_cache_bytes();

// The kernel, its release and the architecture, and not the host's name.
std::string system_name();

}  // namespace assay::os
