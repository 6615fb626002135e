gputap_add_test(graphics SOURCES clocks.cpp gl_passes.cpp gl_timer.cpp polling.cpp spans.cpp
  LIBS gputap_test_recording gputap::mock)
