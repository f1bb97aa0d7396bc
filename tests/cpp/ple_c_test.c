/* Calls every function of the C interface from C, and counts the allocations meanwhile. */
#include <assay/ple.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static atomic_long allocations;

#ifndef __SANITIZE_ADDRESS__ /* which has an allocator of its own */
void* __libc_malloc(size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) {
  ++allocations;
  return __libc_malloc(size);
}

void* aligned_alloc(size_t alignment, size_t size) {
  ++allocations;
  return __libc_memalign(alignment, size);
}
#endif

#define EXPECT(condition)                                                 \
  do {                                                                    \
    if (condition) break;                                                 \
    fprintf(stderr, "line %d failed. %s\n", __LINE__, assay_ple_error()); \
    exit(1);                                                              \
  } while (0)
#define NEAR(actual, expected) EXPECT(fabs((actual) - (expected)) < 1e-5)
#define OK(call) EXPECT((call) == ASSAY_OK)

enum { T = 40, H = 4, N = 640, kAll = T * H * N };
static float ones[kAll], zeros[kAll], out[4][kAll], history[9 * H * N], workspace[T * H * 2];
static int32_t slots[T * 2];

static assay_tensor floats(const float* data, int64_t first, int64_t second, int64_t third) {
  return (assay_tensor){data, ASSAY_FLOAT32, third ? 3 : second ? 2 : 1, {first, second, third}, 0};
}

static assay_tensor streams(const float* data) { return floats(data, T, H, N); }

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

/* Every input is 1 and every logit 0, so the results are known. */
static void run_tokens(const assay_execution* on) {
  const assay_tensor block = floats(ones, T, N, 0), residual = streams(ones);
  const assay_tensor block_out = floats(out[0], T, N, 0), gains = floats(ones, H, N, 0);
  const assay_experts experts = {block,
                                 {slots, ASSAY_INT32, 2, {T, 2}, 0},
                                 floats(ones, T, 2, 0),
                                 block,
                                 floats(zeros, T, 0, 0)};
  const assay_write write = {residual, floats(zeros, T, H, 0), streams(out[0])};
  const assay_norm norm = {gains, ASSAY_GAINS_ONE_PLUS, 0, streams(out[1])};
  const assay_gate gate = {.key = residual,
                           .value = block,
                           .key_gains = gains,
                           .query_gains = gains,
                           .conv_gains = gains,
                           .convention = ASSAY_GAINS_DIRECT};
  const assay_gated gated = {.gated = streams(out[2]), .normed = streams(out[3])};
  const assay_mix mix = {streams(zeros), residual, block_out};
  const double g = sigmoid(pow(N, 0.25));

  OK(assay_ple_moe_combine(&experts, &block_out, on));
  NEAR(out[0][0], 2.5);
  OK(assay_ple_mix(&mix, on));
  NEAR(out[0][0], 0.5);
  OK(assay_ple_write(&block, &write, on));
  NEAR(out[0][kAll - 1], 2);
  OK(assay_ple_grouped_norm(&residual, &norm, on));
  NEAR(out[1][kAll - 1], 2);
  OK(assay_ple_combine_write_norm(&experts, &write, &norm, on));
  NEAR(out[0][0], 3.5);
  OK(assay_ple_write_norm(&block, &write, &norm, on));
  NEAR(out[0][0], 2);
  OK(assay_ple_combine_write_gate(&experts, &write, &gate, &gated, on));
  NEAR(out[0][0], 3.5);
  OK(assay_ple_write_gate(&block, &write, &gate, &gated, on));
  NEAR(out[0][0], 2);
  OK(assay_ple_gate(&residual, &gate, &gated, on));
  NEAR(out[2][0], g);
  NEAR(out[3][0], 1);

  const assay_tensor past = {history, ASSAY_FLOAT32, 4, {1, 9, H, N}, 0};
  const assay_conv conv = {floats(ones, H, N, 4), 3};
  const assay_conv_residual unfused = {.residual = residual,
                                       .gated = gated.gated,
                                       .normed = gated.normed,
                                       .conv = conv,
                                       .history = past,
                                       .residual_out = streams(out[0])};
  assay_step step = {.residual = residual,
                     .gate = gate,
                     .conv = conv,
                     .history = past,
                     .residual_out = streams(out[1]),
                     .workspace = floats(workspace, T, H, 2),
                     .draft = true};
  memset(history, 0, sizeof history);
  OK(assay_ple_conv_residual(&unfused, on));
  NEAR(out[0][0], 1 + g + sigmoid(1));
  OK(assay_ple_step(&step, on));
  EXPECT(out[1][0] == out[0][0] && history[0] == 0);
  OK(assay_ple_update_history(&gated.normed, NULL, &past, on));
  step.without_residual = true;
  OK(assay_ple_step(&step, on));
  NEAR(out[1][0], g + 4 * sigmoid(4));
}

static void run_lookup(void) {
  int64_t constants[3][2], context[2] = {5, 5}, rows[2], id = 1;
  const assay_hash hash = {{(int64_t[3]){0}, ASSAY_INT64, 1, {3}, 0},
                           {constants[1], ASSAY_INT64, 1, {2}, 0},
                           {constants[2], ASSAY_INT64, 1, {2}, 0},
                           6,
                           5};
  const assay_tensor ids = {&id, ASSAY_INT64, 1, {1}, 0}, found = {rows, ASSAY_INT64, 2, {1, 2}, 0};
  const assay_tensor state = {context, ASSAY_INT64, 2, {1, 2}, 0};
  const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  const assay_tensor table = floats(numbers, 12, 1, 0), embeddings = floats(out[0], 1, 2, 0);
  OK(assay_ple_derive_hash(&hash, 0, 1, 4));
  EXPECT(constants[1][0] == 5 && constants[1][1] == 7 && constants[2][1] == 5);
  OK(assay_ple_ngram_rows(&ids, &hash, &state, NULL, &found, NULL));
  OK(assay_ple_update_context(&ids, NULL, &state, 6));
  OK(assay_ple_gather(&table, &found, &embeddings, NULL));
  EXPECT(context[1] == 1 && rows[1] >= 5 && out[0][1] == (float)rows[1]);
}

/* A pool that has only the calling thread. */
static void run_alone(void* asked, int threads, void (*work)(void*), void* data) {
  *(int*)asked = threads;
  work(data);
}

static void expect_refusal(assay_status status, const char* message) {
  EXPECT(status == ASSAY_BAD_INPUT && strstr(assay_ple_error(), message) != NULL);
}

int main(void) {
  for (int i = 0; i < kAll; ++i) ones[i] = 1;
  run_tokens(&(assay_execution){.device = ASSAY_DEVICE_REFERENCE});
  int asked = 0;
  run_tokens(&(assay_execution){.run_on_pool = run_alone, .pool = &asked});
  EXPECT(asked > 1 || sysconf(_SC_NPROCESSORS_ONLN) == 1);
  /* oneTBB allocates when it starts a thread, which it does in its own time. */
  long made = -1;
  for (int attempt = 0; attempt < 100 && made != 0; ++attempt) {
    const long before = allocations;
    run_tokens(NULL);
    run_lookup();
    made = allocations - before;
  }
  EXPECT(made == 0);

  const assay_tensor residual = streams(ones);
  assay_norm norm = {.gains = floats(ones, H, N, 0), .normed = streams(out[0])};
  expect_refusal(assay_ple_grouped_norm(&residual, &norm, NULL), "convention must say");
  expect_refusal(assay_ple_grouped_norm(NULL, &norm, NULL), "residual is missing");
  EXPECT(assay_ple_step(NULL, &(assay_execution){.device = ASSAY_DEVICE_CUDA}) == ASSAY_BAD_INPUT);
  norm.gains.type = 0;
  expect_refusal(assay_ple_grouped_norm(&residual, &norm, NULL), "cannot have type 0");
  return 0;
}
