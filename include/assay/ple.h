/* The C interface of assay::ple. Each function and field is that of the same name in
 * assay/ple/ple.h, which gives its shape and meaning. Zero a struct first: a tensor of rank 0 is
 * absent. Buffers are the caller's, and a call that succeeds allocates nothing. */
#ifndef ASSAY_PLE_H_
#define ASSAY_PLE_H_

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  ASSAY_OK = 0,
  ASSAY_FAILED = 1,
  ASSAY_BAD_INPUT = 2 /* nothing was written */
} assay_status;

/* Why this thread's last call failed. It is valid until that thread's next call. */
const char* assay_ple_error(void);

enum {
  ASSAY_FLOAT32 = 1,
  ASSAY_BFLOAT16 = 2,
  ASSAY_FLOAT64 = 3,
  ASSAY_INT32 = 4,
  ASSAY_INT64 = 5,
  ASSAY_UINT8 = 6
};

typedef struct {
  const void* data; /* an output is written through it */
  int32_t type;
  int32_t rank;
  int64_t shape[4];
  int64_t stride; /* of the first axis, in elements; 0 means dense */
} assay_tensor;

enum {
  ASSAY_DEVICE_AUTO = 0,
  ASSAY_DEVICE_CPU = 1,
  ASSAY_DEVICE_CUDA = 2,
  ASSAY_DEVICE_REFERENCE = 3
};

/* A null pointer means all zeros. */
typedef struct {
  int32_t device;
  int32_t threads; /* at most; 0 means one for each core */
  /* The caller's own threads, in place of oneTBB's: see Pool in assay/core/execution.h. */
  void (*run_on_pool)(void* pool, int threads, void (*work)(void*), void* data);
  void* pool;
  void* cuda_stream; /* of the calling thread's GPU */
} assay_execution;

enum { ASSAY_GAINS_DIRECT = 1, ASSAY_GAINS_ONE_PLUS = 2 };

typedef struct {
  assay_tensor rows, slots, weights, shared, shared_gate;
} assay_experts;

typedef struct {
  assay_tensor residual, logits, residual_out;
} assay_write;

typedef struct {
  assay_tensor gains;
  int32_t convention;
  float epsilon; /* the model's is 1e-6 */
  assay_tensor normed;
} assay_norm;

typedef struct {
  assay_tensor key, value, key_gains, query_gains, conv_gains;
  int32_t convention;
  float epsilon;
  assay_tensor mask;
  bool shortcut;
} assay_gate;

typedef struct {
  assay_tensor gated, normed, gates;
} assay_gated;

typedef struct {
  assay_tensor starts, slots, accepted;
} assay_sequences;

typedef struct {
  assay_tensor weight;
  int64_t dilation; /* the model's is 3 */
} assay_conv;

typedef struct {
  assay_tensor logits, normed, mixed;
} assay_mix;

typedef struct {
  assay_tensor residual, gated, normed;
  assay_conv conv;
  assay_tensor history;
  assay_sequences sequences;
  assay_tensor residual_out;
} assay_conv_residual;

typedef struct {
  assay_tensor residual;
  assay_gate gate;
  assay_conv conv;
  assay_tensor history;
  assay_sequences sequences;
  assay_tensor residual_out, workspace, normed;
  bool draft;            /* not `commit` */
  bool without_residual; /* not `add_residual` */
} assay_step;

typedef struct {
  assay_tensor multipliers, moduli, offsets;
  int64_t vocabulary; /* the model's is 248320 */
  int64_t eos;        /* and 248044 */
} assay_hash;

assay_status assay_ple_moe_combine(const assay_experts* experts, const assay_tensor* block,
                                   const assay_execution* execution);
assay_status assay_ple_write(const assay_tensor* block, const assay_write* write,
                             const assay_execution* execution);
assay_status assay_ple_grouped_norm(const assay_tensor* residual, const assay_norm* norm,
                                    const assay_execution* execution);
assay_status assay_ple_gate(const assay_tensor* residual, const assay_gate* gate,
                            const assay_gated* out, const assay_execution* execution);
assay_status assay_ple_write_norm(const assay_tensor* block, const assay_write* write,
                                  const assay_norm* norm, const assay_execution* execution);
assay_status assay_ple_combine_write_norm(const assay_experts* experts, const assay_write* write,
                                          const assay_norm* norm, const assay_execution* execution);
assay_status assay_ple_write_gate(const assay_tensor* block, const assay_write* write,
                                  const assay_gate* gate, const assay_gated* out,
                                  const assay_execution* execution);
assay_status assay_ple_combine_write_gate(const assay_experts* experts, const assay_write* write,
                                          const assay_gate* gate, const assay_gated* out,
                                          const assay_execution* execution);
assay_status assay_ple_mix(const assay_mix* mix, const assay_execution* execution);
assay_status assay_ple_conv_residual(const assay_conv_residual* conv,
                                     const assay_execution* execution);
assay_status assay_ple_step(const assay_step* step, const assay_execution* execution);

/* `sequences` and the context of assay_ple_ngram_rows may be null. */
assay_status assay_ple_update_history(const assay_tensor* normed, const assay_sequences* sequences,
                                      const assay_tensor* history,
                                      const assay_execution* execution);
assay_status assay_ple_ngram_rows(const assay_tensor* ids, const assay_hash* hash,
                                  const assay_tensor* context, const assay_sequences* sequences,
                                  const assay_tensor* rows, const assay_execution* execution);
assay_status assay_ple_update_context(const assay_tensor* ids, const assay_sequences* sequences,
                                      const assay_tensor* context, int64_t vocabulary);
assay_status assay_ple_update_context_on(const assay_tensor* ids, const assay_sequences* sequences,
                                         const assay_tensor* context, int64_t vocabulary,
                                         const assay_execution* execution);

/* Fills the tensors of `hash`. The model has layer 0, seed 1234 and smallest modulus 20000000. */
assay_status assay_ple_derive_hash(const assay_hash* hash, int64_t layer, uint64_t seed,
                                   int64_t smallest_modulus);
assay_status assay_ple_gather(const assay_tensor* table, const assay_tensor* rows,
                              const assay_tensor* embeddings, const assay_execution* execution);

#ifdef __cplusplus
}
#endif

#endif
