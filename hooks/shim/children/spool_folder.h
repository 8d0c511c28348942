// Reaches the launch's spool folder: directly if it is ours, else through the launcher. A process
// that the trace would otherwise miss leaves a note in it, which rocproxy/trace/files/escapes.py
// reads.
//
// Each path is that of a file in the folder. The functions fail as the system calls do.
#pragma once

namespace rocproxy::children {

// Opens a file for reading and writing. `flags` is 0, or O_CREAT | O_EXCL for a draft.
int open_in_spool_folder(const char* path, int flags);

// Gives a draft the name of a spool.
int publish_draft(const char* draft, const char* path);

void remove_draft(const char* draft);

// Call it once the spool at `path` is made, or could not be.
void announce_process(const char* path, bool has_spool);

// For a process in which the runtime is loaded, and was kept from loading the shim.
void announce_skipped();

}  // namespace rocproxy::children
