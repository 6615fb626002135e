// A toy software driver with the lines that a Mesa fork adds; docs/guide/drivers.md says where they
// go in Mesa. As softpipe does, it draws on the CPU, so a batch has finished once it is flushed.
#include "driver.h"

#include <gputap/gputap.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { pixels = 64 * 64 };

struct toy_context {
  unsigned char back[pixels];
  unsigned char front[pixels];
  unsigned queued_triangles;
  uint64_t drawn_triangles;
  uint64_t submitted_batches;
  uint64_t finished_batches;  // Atomic: the one-shot trace's thread reads it.
  gputap_counter_set* counters;
};

struct toy_fence {
  const struct toy_context* context;
  uint64_t batch;
};

static uint64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static bool is_signaled(void* opaque) {
  const struct toy_fence* fence = opaque;
  return __atomic_load_n(&fence->context->finished_batches, __ATOMIC_ACQUIRE) >= fence->batch;
}

static void execute(struct toy_context* context) {
  for (; context->queued_triangles != 0; --context->queued_triangles) {
    for (int i = 0; i < pixels; ++i) ++context->back[i];
    ++context->drawn_triangles;
  }
  __atomic_store_n(&context->finished_batches, context->submitted_batches, __ATOMIC_RELEASE);
}

static struct toy_context* create(void) {
  struct toy_context* context = calloc(1, sizeof *context);
  if (context == NULL) return NULL;

  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.*): glibc has no fprintf_s.
  if (!gputap_start()) fprintf(stderr, "toy driver: %s\n", gputap_error());

  static const gputap_counter counters[] = {
      {.name = "toy.triangles", .description = "Triangles drawn", .kind = GPUTAP_TOTAL},
      {.name = "toy.batches", .description = "Batches submitted", .kind = GPUTAP_TOTAL},
  };
  context->counters = gputap_describe_counters("toy", counters, 2);
  return context;
}

static void draw(struct toy_context* context, unsigned triangles) {
  context->queued_triangles += triangles;
}

static void flush(struct toy_context* context) {
  GPUTAP_SCOPE("flush");

  const uint64_t batch = ++context->submitted_batches;
  struct toy_fence* fence = gputap_is_tracing() ? malloc(sizeof *fence) : NULL;
  if (fence != NULL) {
    *fence = (struct toy_fence){context, batch};
    gputap_flag_batch("batch", is_signaled, fence, free);
  }

  // A hardware driver has the GPU write these times and counts, and finishes the span frames later.
  gputap_span span;
  gputap_issue_span(&span, "batch", "toy queue");
  const uint64_t begin_ns = now_ns();
  const uint64_t counts[] = {context->queued_triangles, 1};
  execute(context);
  gputap_finish_measured_span(&span, begin_ns, now_ns(), context->counters, counts, NULL);
}

static void swap(struct toy_context* context) {
  GPUTAP_FRAME();
  GPUTAP_SCOPE("present");

  for (int i = 0; i < pixels; ++i) context->front[i] = context->back[i];

  const uint64_t values[] = {context->drawn_triangles, context->submitted_batches};
  gputap_record_counters(context->counters, values);
}

static void destroy(struct toy_context* context) {
  gputap_stop();  // First, since a trace may still be asking this context's fences.
  gputap_free_counters(context->counters);
  free(context);
}

__attribute__((visibility("default")))
const struct toy_driver toy_driver = {create, draw, flush, swap, destroy};
