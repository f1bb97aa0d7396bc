// The n-gram hash's constants, arguments and state.
#include <limits>

#include "core/reject.h"
#include "ple/checks.h"
#include "ple/indices.h"

namespace assay::ple {
namespace {

constexpr Index kLargest = std::numeric_limits<Index>::max();
constexpr Index kMaxVocabulary = std::numeric_limits<std::int32_t>::max();
// Primes are found by trial division. These keep that to seconds at the very most.
constexpr Index kMaxModulus = Index{1} << 34;
constexpr Index kMaxPrimes = Index{1} << 14;

std::uint64_t split_mix(std::uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
  return x ^ (x >> 31);
}

Index prime_from(Index n) {
  for (n = std::max<Index>(n, 2);; ++n) {
    Index divisor = 2;
    while (divisor * divisor <= n && n % divisor != 0) ++divisor;
    if (divisor * divisor > n) return n;
  }
}

void require_vocabulary(Index vocabulary) {
  if (vocabulary < 1 || vocabulary > kMaxVocabulary) {
    reject("vocabulary must be from 1 to {}, not {}.", kMaxVocabulary, vocabulary);
  }
}

void require_shares(const Tensor& multipliers, const Tensor& moduli) {
  require_rank("multipliers", multipliers, 1, "[order]");
  require_rank("moduli", moduli, 1, "[heads]");
  const Index order = multipliers.shape[0];
  if (order < 2) reject("multipliers needs at least 2 entries, not {}.", order);
  if (moduli.shape[0] < 1 || moduli.shape[0] % (order - 1) != 0) {
    reject("moduli needs a multiple of {} entries, not {}.", order - 1, moduli.shape[0]);
  }
}

void check(Call& call, const Hash& hash) {
  require_vocabulary(hash.vocabulary);
  if (hash.eos < 0 || hash.eos >= hash.vocabulary) {
    reject("eos is {}, but there are {} ids.", hash.eos, hash.vocabulary);
  }
  require_shares(hash.multipliers, hash.moduli);
  call.reads_indices("multipliers", hash.multipliers, hash.multipliers.shape);
  call.reads_indices("moduli", hash.moduli, hash.moduli.shape);
  call.reads_indices("offsets", hash.offsets, hash.moduli.shape);
  if (call.on_gpu()) return;
  // Past 2^63, engines with signed and unsigned arithmetic would disagree.
  for (Index i = 0; i < hash.multipliers.size(); ++i) {
    const Index multiplier = index_at(hash.multipliers, i);
    if (multiplier >= 0 && multiplier <= kLargest / hash.vocabulary) continue;
    reject("multipliers[{}] must be from 0 to 2^63 over the vocabulary, not {}.", i, multiplier);
  }
  for (Index i = 0; i < hash.moduli.size(); ++i) {
    const Index modulus = index_at(hash.moduli, i);
    const Index offset = index_at(hash.offsets, i);
    if (modulus < 1) reject("moduli[{}] cannot be {}.", i, modulus);
    if (offset < 0 || offset > kLargest - modulus) reject("offsets[{}] cannot be {}.", i, offset);
  }
}

void check_ids(Call& call, const Tensor& ids, Index heads, Index vocabulary) {
  require_rank("ids", ids, 1, "[T]");
  call.reads_indices("ids", ids, ids.shape);
  call.require_within("ids", ids, 0, vocabulary, "ids");
  call.shape_from({ids.shape[0], heads, 1, ElementType::int64});
}

}  // namespace

void derive_hash(const DeriveHash& x) {
  require_vocabulary(x.vocabulary);
  require_shares(x.multipliers, x.moduli);
  require_tensor("multipliers", x.multipliers, ElementType::int64, x.multipliers.shape);
  require_tensor("moduli", x.moduli, ElementType::int64, x.moduli.shape);
  require_tensor("offsets", x.offsets, ElementType::int64, x.moduli.shape);
  require_apart({{"multipliers", x.multipliers}, {"moduli", x.moduli}, {"offsets", x.offsets}}, {});
  const Index heads = x.moduli.shape[0];
  if (x.layer < 0 || x.layer >= kMaxPrimes / heads) {
    reject("layer cannot be {}: all layers together have at most {} heads.", x.layer, kMaxPrimes);
  }
  if (x.smallest_modulus < 1 || x.smallest_modulus > kMaxModulus) {
    reject("smallest_modulus must be from 1 to 2^34, not {}.", x.smallest_modulus);
  }

  const auto bound = static_cast<std::uint64_t>(kLargest / x.vocabulary / 2);
  for (Index i = 0; i < x.multipliers.size(); ++i) {
    const std::uint64_t mixed =
        split_mix(x.seed + 10007 * x.layer + (i + 2) * std::uint64_t{0x9E3779B97F4A7C15});
    set_index(x.multipliers, i, 0, static_cast<Index>(2 * (mixed % bound) + 1));
  }
  Index prime = x.smallest_modulus - 1;
  Index offset = 0;
  for (Index head = -x.layer * heads; head < heads; ++head) {
    prime = prime_from(prime + 1);
    if (head < 0) continue;
    set_index(x.moduli, head, 0, prime);
    set_index(x.offsets, head, 0, offset);
    offset += prime;
  }
}

void ngram_rows(const NgramRows& x, const Execution& execution) {
  Call call(execution);
  check(call, x.hash);
  const Index kept = x.hash.multipliers.size() - 1;
  check_ids(call, x.ids, x.hash.moduli.size(), x.hash.vocabulary);
  if (x.context) require_indices("context", x.context);
  call.check_state("context", x.context, x.context.type, {kept}, x.sequences, false);
  const Batch batch(x.sequences, call.shape().tokens);
  for (Index i = 0; x.context && !call.on_gpu() && i < batch.size() * kept; ++i) {
    const Index slot = batch[i / kept].slot;
    const Index id = index_at(x.context, slot, i % kept);
    if (id >= 0 && id < x.hash.vocabulary) continue;
    reject("context[{}, {}] is {}, but there are {} ids.", slot, i % kept, id, x.hash.vocabulary);
  }
  call.writes("rows", x.rows, ElementType::int64, {call.shape().tokens, call.shape().streams});
  call.run(&Backend::ngram_rows, x);
}

void update_context(const UpdateContext& x, const Execution& execution) {
  Call call(execution);
  require_vocabulary(x.vocabulary);
  check_ids(call, x.ids, 1, x.vocabulary);
  require_rank("context", x.context, 2, "[slots, order - 1]");
  require_indices("context", x.context);
  const Index kept = x.context.shape[1];
  call.check_state("context", x.context, x.context.type, {kept}, x.sequences, true);
  call.run(&Backend::update_context, x);
}

void shift_context(const UpdateContext& x, const Shape& shape, const Threads& /*threads*/) {
  const Index kept = x.context.shape[1];
  const Batch batch(x.sequences, shape.tokens);
  for (Index b = 0; b < batch.size(); ++b) {
    const Sequence sequence = batch[b];
    for (Index i = 0; i < kept; ++i) {
      const Index from = i + sequence.accepted;
      set_index(x.context, sequence.slot, i,
                from < kept ? index_at(x.context, sequence.slot, from)
                            : index_at(x.ids, sequence.first + from - kept));
    }
  }
}

}  // namespace assay::ple
