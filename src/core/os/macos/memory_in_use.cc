#include <mach/mach.h>
#include <unistd.h>

#include "core/os/memory.h"

namespace assay::os {

// The footprint is what the system charges a process for, compressed pages included.
Index resident_bytes() {
  task_vm_info_data_t info{};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count);
  return static_cast<Index>(info.phys_footprint);
}

// A Mac keeps few pages free. It gives up inactive ones on demand.
Index free_on_machine() {
  static const mach_port_t kHost = mach_host_self();
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  if (host_statistics64(kHost, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) !=
      KERN_SUCCESS) {
    return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  }
  return (Index{pages.free_count} + pages.inactive_count) * static_cast<Index>(vm_kernel_page_size);
}

// Every process here starts with hundreds of gigabytes mapped, so no one limits it that way.
Index free_address_space() { return kUnlimited; }

}  // namespace assay::os
