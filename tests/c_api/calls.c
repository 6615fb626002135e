// Built into the test program, again with GPUTAP_DISABLE, and into two libraries that it loads.
#include "calls.h"

static void swap(void) {
  GPUTAP_FRAME();
  GPUTAP_SCOPE("present");
}

static void flush(void) {
  GPUTAP_SCOPE("flush");
  gputap_flag_batch("batch", NULL, NULL, NULL);
}

static int every_macro(void (*pass_time)(void)) {
  int evaluated = 0;
  char name[] = "dynamic";
  GPUTAP_THREAD_NAME("c thread");
  GPUTAP_FRAME();
  pass_time();
  GPUTAP_SCOPE("outer");
  {
    pass_time();
    GPUTAP_SCOPE_DYNAMIC((++evaluated, name));
    name[0] = 'X';
    pass_time();
    GPUTAP_MARK("mark");
    pass_time();
    GPUTAP_PLOT("plot", 41 + ++evaluated);
    pass_time();
  }
  pass_time();
  return evaluated;
}

static void early_exits(void (*pass_time)(void)) {
  for (int i = 0;; ++i) {
    GPUTAP_SCOPE("loop");
    pass_time();
    if (i == 0) continue;
    break;
  }
  {
    GPUTAP_SCOPE("goto");
    pass_time();
    goto out;
  }
out:
  pass_time();
}

static void scope_around(void (*inside)(void)) {
  GPUTAP_SCOPE("around");
  inside();
}

static void preview(void) {
  GPUTAP_FRAME_OF("preview");
  GPUTAP_SCOPE_AS("flip", present);
}

static gputap_counter_set* describe_with_kind(int kind) {
  const gputap_counter counter = {"odd", NULL, NULL, (gputap_counter_kind)kind};
  return gputap_describe_counters("gpu", &counter, 1);
}

static void with_figures(gputap_monitor* monitor, const void* context,
                         void (*look)(const void*, const gputap_figures*)) {
  const gputap_figures* const figures = gputap_get_figures(monitor);
  look(context, figures);
  gputap_release_figures(figures);
}

__attribute__((visibility("default"))) const struct c_module C_MODULE = {gputap_start,
                                                                         gputap_stop,
                                                                         gputap_error,
                                                                         gputap_arm_one_shot,
                                                                         gputap_is_tracing,
                                                                         gputap_flag_batch,
                                                                         gputap_record_counters,
                                                                         swap,
                                                                         flush,
                                                                         every_macro,
                                                                         early_exits,
                                                                         scope_around,
                                                                         describe_with_kind,
                                                                         preview,
                                                                         gputap_start_monitor,
                                                                         with_figures,
                                                                         gputap_stop_monitor};
