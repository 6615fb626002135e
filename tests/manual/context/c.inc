// What the manual's C snippets take for granted: the header, and their driver's names.
#include <gputap/gputap.h>

#include <stdio.h>
#include <stdlib.h>

struct batch {
  gputap_span span;
};

extern struct batch* batch;
extern bool has_heap, has_fragments, hung;
extern uint64_t draws, heap_bytes, vertices, fragments, begin_ns, end_ns;

void emit_timestamps(struct batch*);
bool is_signaled(void*);
void* reference(void*);
void unreference(void*);

// The shape of the little of Gallium that docs/guide/drivers.md uses.
struct pipe_context;
struct pipe_fence_handle;

struct pipe_screen {
  bool (*fence_finish)(struct pipe_screen*, struct pipe_context*, struct pipe_fence_handle*,
                       uint64_t);
  void (*fence_reference)(struct pipe_screen*, struct pipe_fence_handle**,
                          struct pipe_fence_handle*);
};

struct st_context {
  struct pipe_screen* screen;
};

extern struct st_context* st;
extern struct pipe_fence_handle **fence, *own_fence;
extern bool traced;

static void flag_fence(struct pipe_screen*, struct pipe_fence_handle*);
