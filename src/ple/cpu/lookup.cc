// From token ids to rows of the table, and from those to embeddings.
#include "ple/cpu/kernels.h"
#include "ple/indices.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ple/cpu/lookup.cc"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "ple/cpu/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace assay::ple::cpu::HWY_NAMESPACE {

static_assert(kQuantisedValues == kBlock);

// A float16 scale, then 16 bytes. Their low halves are the first 16 codes.
HWY_INLINE Block dequantise(const std::uint8_t* bytes) {
  alignas(16) static constexpr std::int8_t kCodes[]{-127, -104, -83, -65, -49, -35, -22, -10,
                                                    1,    13,   25,  38,  53,  69,  89,  113};
  std::int8_t codes[kBlock];
#if HWY_TARGET == HWY_SCALAR
  for (int i = 0; i < kBlock; ++i) codes[i] = kCodes[(bytes[2 + i % 16] >> (i / 16 * 4)) & 15];
#else
  const hn::Full128<std::uint8_t> sixteen;
  const auto table = hn::Load(sixteen, reinterpret_cast<const std::uint8_t*>(kCodes));
  const auto packed = hn::LoadU(sixteen, bytes + 2);
  auto* halves = reinterpret_cast<std::uint8_t*>(codes);
  hn::StoreU(hn::TableLookupBytes(table, hn::And(packed, hn::Set(sixteen, 15))), sixteen, halves);
  hn::StoreU(hn::TableLookupBytes(table, hn::ShiftRight<4>(packed)), sixteen, halves + 16);
#endif
  Float16 scales[kLanes];
  std::fill_n(scales, kLanes, Float16{static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8)});
  const Vector scale = storage::load(scales);
  return block_of([&](int i) ASSAY_INLINED {
    const auto narrow = hn::LoadU(hn::Rebind<std::int8_t, storage::Floats>(), codes + i * kLanes);
    return scale *
           hn::ConvertTo(kFloats, hn::PromoteTo(hn::RebindToSigned<storage::Floats>(), narrow));
  });
}

template <typename From, typename To>
void copy_row(const From* from, Index width, To* to) {
  if constexpr (std::is_same_v<From, To>) {
    std::copy_n(from, width, to);
  } else if constexpr (std::is_same_v<From, std::uint8_t>) {
    for (Index i = 0; i < width; i += kBlock, from += kQuantisedBytes) {
      store_block(dequantise(from), to + i);
    }
  } else {
    storage::convert(from, width, to);
  }
}

template <typename From, typename To>
void run_gather(const Gather& x, const Shape& shape, const Threads& threads) {
  const Index heads = shape.streams;
  const Index bytes = x.table.shape[1] * sizeof(From);
  const auto source = [&](Index t, Index h) { return row<From>(x.table, index_at(x.rows, t, h)); };
  // The rows are at random places, so a whole token's are asked for at once.
  const auto prefetch = [&](Index t) {
    for (Index h = 0; h < heads; ++h) {
      const auto* first = reinterpret_cast<const std::byte*>(source(t, h));
      for (Index i = 0; i < std::min<Index>(bytes, 1024); i += 64) hwy::Prefetch(first + i);
      hwy::Prefetch(first + bytes - 1);
    }
  };
  Runs(shape.tokens, 4 * heads * bytes, threads).for_each([&](Index first, Index end) {
    prefetch(first);
    for (Index t = first; t < end; ++t) {
      if (t + 1 < end) prefetch(t + 1);
      To* to = cached_row<To>(x.embeddings, t).data;
      for (Index h = 0; h < heads; ++h) copy_row(source(t, h), shape.width, to + h * shape.width);
    }
  });
}

template <typename To>
void gather_as(const Gather& x, const Shape& shape, const Threads& threads) {
  if (x.table.type == ElementType::float32) return run_gather<float, To>(x, shape, threads);
  if (x.table.type == ElementType::bfloat16) return run_gather<BFloat16, To>(x, shape, threads);
  run_gather<std::uint8_t, To>(x, shape, threads);
}

void any_gather(const Gather& x, const Shape& shape, const Threads& threads) {
  (shape.type == ElementType::float32 ? gather_as<float> : gather_as<BFloat16>)(x, shape, threads);
}

}  // namespace assay::ple::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace assay::ple::cpu {

HWY_EXPORT(any_gather);

void gather(const Gather& x, const Shape& shape, const Threads& threads) {
  HWY_DYNAMIC_DISPATCH(any_gather)(x, shape, threads);
}

void ngram_rows(const NgramRows& x, const Shape& shape, const Threads& threads) {
  constexpr Index kBytesOfADivision = 64;  // what could be moved in the same time
  const Hash& hash = x.hash;
  const Batch batch(x.sequences, shape.tokens);
  const Index kept = hash.multipliers.size() - 1;
  const Index heads = shape.streams / kept;
  const Runs runs(shape.tokens, kBytesOfADivision * shape.streams, threads);
  runs.for_each([&](Index first, Index end) {
    for (Index t = first; t < end; ++t) {
      const Sequence sequence = batch.of_token(t);
      Index mixed = index_at(x.ids, t) * index_at(hash.multipliers, 0);
      bool cut = false;
      for (Index back = 1; back <= kept; ++back) {
        const Index position = t - back - sequence.first;
        Index id = hash.eos;
        if (!cut && position >= 0) id = index_at(x.ids, t - back);
        if (!cut && position < 0 && x.context)
          id = index_at(x.context, sequence.slot, kept + position);
        cut = id == hash.eos;
        mixed ^= id * index_at(hash.multipliers, back);
        for (Index h = (back - 1) * heads; h < back * heads; ++h) {
          set_index(x.rows, t, h, index_at(hash.offsets, h) + mixed % index_at(hash.moduli, h));
        }
      }
    }
  });
}

}  // namespace assay::ple::cpu
#endif
