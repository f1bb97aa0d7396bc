#pragma once

#include <string>
#include <vector>

// What each system says of other processes.
namespace assay::os {

std::vector<int> list_processes();

// Text that holds the environment with which the process started. Empty if it may not be read.
std::string starting_environment(int pid);

// Also true if it is gone.
bool is_zombie(int pid);

// This process's variables, as "NAME=value", up to a null pointer.
char** own_environment();

}  // namespace assay::os
