// Keeps a copy of each code object that has source lines, when the launcher asks for that.
//
// The loader leaves debug information behind, and a program may free or delete a code object once
// it is loaded. The copies lie in the spool folder, named by their content, so that the ranks of a
// job share them. A kCodeCopy fact says which copy stands for which addresses.
#pragma once

namespace rocproxy::line_tables {

void hook();

}  // namespace rocproxy::line_tables
