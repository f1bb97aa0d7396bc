#pragma once

#include "ple/cuda/rows.h"

namespace assay::ple::cuda {

// For each head of each token. Its row is -1 if an id, a modulus or its sequence is out of range.
struct HashHead {
  Batch batch;
  View ids;
  View context;
  View multipliers;
  View moduli;
  View offsets;
  View rows;
  Index heads;
  Index kept;  // ids in a context
  Index vocabulary;
  Index eos;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const Index token = index / heads;
    const Index head = index % heads;
    const Batch::Sequence sequence = batch.of_token(token);
    const Index modulus = moduli.whole(head);
    bool sound = sequence.sound && modulus > 0;
    bool hidden = false;
    std::uint64_t hash = 0;
    for (Index back = 0; sound && back < 2 + head / (heads / kept); ++back) {
      const Index position = token - sequence.first - back;
      Index id = eos;
      if (!hidden && position >= 0) id = ids.whole(token - back);
      if (!hidden && position < 0 && context.present)
        id = context.whole(sequence.slot, kept + position);
      sound = id >= 0 && id < vocabulary;
      hidden = hidden || (back > 0 && id == eos);
      hash ^= static_cast<std::uint64_t>(id) * static_cast<std::uint64_t>(multipliers.whole(back));
    }
    rows.set_whole(token, head,
                   sound ? static_cast<Index>(hash % modulus + offsets.whole(head)) : -1);
  }
};

// For each sequence.
struct ShiftContext {
  Batch batch;
  View ids;
  View context;
  Index kept;

  ASSAY_ANYWHERE void operator()(Index b) const {
    const Batch::Sequence sequence = batch.at(b);
    for (Index i = 0; i < kept && sequence.sound; ++i) {
      const Index from = i + sequence.accepted;
      context.set_whole(sequence.slot, i,
                        from < kept ? context.whole(sequence.slot, from)
                                    : ids.whole(sequence.first + from - kept));
    }
  }
};

// For each quad of each head of each token. A row that the table lacks is NaN.
struct GatherQuad {
  Rows<Layout::any> rows;  // the streams are the heads
  View table;
  Index table_rows;
  View wanted;
  View embeddings;

  ASSAY_ANYWHERE void operator()(Index index) const {
    const Index quad = index % rows.quads();
    const Index place = index / rows.quads();
    const Index row = wanted.whole(place / rows.streams, place % rows.streams);
    Quad values = Quad::of([](int) { return NAN; });
    if (row >= 0 && row < table_rows) {
      values = table.type == ElementType::uint8 ? dequantise(row, quad)
                                                : rows.load(table, table.offset(row), quad);
    }
    rows.store(values, embeddings, place * rows.width, quad);
  }

  // IQ4_NL has a float16 scale and 16 bytes for 32 values. Their low halves are the first 16 codes.
  [[nodiscard]] ASSAY_ANYWHERE Quad dequantise(Index row, Index quad) const {
    const std::uint8_t* bytes =
        static_cast<const std::uint8_t*>(table.data) + table.offset(row) + quad / 8 * 18;
    const float scale =
        gpu::widen(ElementType::float16, static_cast<std::uint16_t>(bytes[0] | bytes[1] << 8));
    return Quad::of([&](int i) {
      // The sixteen values as signed bytes, from -127 to 113, where no memory need be indexed.
      constexpr std::uint64_t kNegative = 0xF6EADDCFBFAD9881;
      constexpr std::uint64_t kPositive = 0x7159453526190D01;
      const int code = bytes[2 + quad % 4 * 4 + i] >> (quad % 8 < 4 ? 0 : 4) & 15;
      return scale * static_cast<float>(static_cast<std::int8_t>(
                         (code < 8 ? kNegative : kPositive) >> (code % 8 * 8)));
    });
  }
};

}  // namespace assay::ple::cuda
