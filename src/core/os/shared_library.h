#pragma once

#include <string>

namespace assay::os {

// A library from the loader's path. It stays loaded until the process ends.
class SharedLibrary {
 public:
  SharedLibrary(const std::string& name, int major_version);

  [[nodiscard]] const std::string& file() const { return file_; }
  // The loader's complaint, or empty if the library is open.
  [[nodiscard]] const std::string& error() const { return error_; }

  // Null if it has no such symbol.
  [[nodiscard]] void* find(const char* symbol) const;

 private:
  std::string file_;
  void* handle_;
  std::string error_;
};

}  // namespace assay::os
