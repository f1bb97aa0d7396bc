#include "qualify/hash.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <fstream>
#include <memory>

#include "core/memory.h"

namespace assay::qualify {
namespace {

class Sha256 {
 public:
  Sha256() { require(state_ ? EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr) : 0); }

  void add(const void* bytes, std::size_t count) {
    require(EVP_DigestUpdate(state_.get(), bytes, count));
  }

  std::string finish() {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    require(EVP_DigestFinal_ex(state_.get(), digest.data(), nullptr));
    return fmt::format("{:02x}", fmt::join(digest, ""));
  }

 private:
  static void require(int status) {
    if (status != 1) throw std::runtime_error("libcrypto cannot compute SHA-256.");
  }

  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace

std::string hash_text(std::string_view text) {
  Sha256 hash;
  hash.add(text.data(), text.size());
  return hash.finish();
}

std::string hash_arrays(const Arrays& arrays) {
  Sha256 hash;
  for (const auto& [name, array] : arrays) {
    const std::string header = fmt::format("{} {} ({}) {}\n", name, array.type_name(),
                                           fmt::join(array.shape, ","), array.bytes.size());
    hash.add(header.data(), header.size());
    hash.add(array.bytes.data(), array.bytes.size());
  }
  return hash.finish();
}

std::optional<std::string> hash_file(const std::filesystem::path& path, const Progress& progress) {
  constexpr Index kBlock = Index{1} << 16;
  std::error_code error;
  const auto size = static_cast<double>(std::filesystem::file_size(path, error));
  if (error) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  Buffer<char> block(kBlock);
  Sha256 hash;
  for (double done = 0; file; done += kBlock) {
    if (progress) progress("hash", done / std::max(size, done + 1));
    hash.add(block.data(), file.read(block.data(), kBlock).gcount());
  }
  return file.eof() && !file.bad() ? std::optional(hash.finish()) : std::nullopt;
}

}  // namespace assay::qualify
