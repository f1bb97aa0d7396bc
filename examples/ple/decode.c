/* Hashes a sequence one token at a time, as an engine does when it decodes. */
#include <assay/ple.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { kVocabulary = 248320, kEos = 248044, kHeads = 16 };

static void check(assay_status status) {
  if (status == ASSAY_OK) return;
  fprintf(stderr, "%s\n", assay_ple_error());
  exit(status);
}

int main(int count, char** words) {
  int64_t multipliers[3], moduli[kHeads], offsets[kHeads];
  const assay_hash hash = {.multipliers = {multipliers, ASSAY_INT64, 1, {3}, 0},
                           .moduli = {moduli, ASSAY_INT64, 1, {kHeads}, 0},
                           .offsets = {offsets, ASSAY_INT64, 1, {kHeads}, 0},
                           .vocabulary = kVocabulary,
                           .eos = kEos};
  check(assay_ple_derive_hash(&hash, 0, 1234, 20000000));

  int64_t last_ids[2] = {kEos, kEos}, id = 0, found[kHeads];
  const assay_tensor context = {last_ids, ASSAY_INT64, 2, {1, 2}, 0};
  const assay_tensor ids = {&id, ASSAY_INT64, 1, {1}, 0};
  const assay_tensor rows = {found, ASSAY_INT64, 2, {1, kHeads}, 0};
  for (int i = 1; i < count; ++i) {
    id = strtoll(words[i], NULL, 10);
    check(assay_ple_ngram_rows(&ids, &hash, &context, NULL, &rows, NULL));
    check(assay_ple_update_context(&ids, NULL, &context, kVocabulary));
    printf("%" PRId64 " %" PRId64 "\n", found[0], found[kHeads - 1]);
  }
  return 0;
}
