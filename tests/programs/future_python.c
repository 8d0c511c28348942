// Exports what rocproxy recognises CPython by, with a version that it cannot know.
#include <stdlib.h>

const unsigned long Py_Version = 0x036300a2;

void* PyGILState_GetThisThreadState(void) { abort(); }
