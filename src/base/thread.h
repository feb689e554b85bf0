/* Threads that only sleep in the kernel on the main thread's behalf. */
#pragma once

/* Detached, with a small stack and every signal blocked. Returns -1 with errno. */
int thread_start(void *(*body)(void *), void *argument);
